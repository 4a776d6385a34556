// One KSP's recorded program, from reading the KSP to reporting the result.
#pragma once

#include "petsc/ksp_settings.hpp"
#include "petsc/reading.hpp"
#include "solvers/cost_model.hpp"
#include "solvers/solver.hpp"

namespace shellgraph {

class RecordedSolve {
 public:
  explicit RecordedSolve(KSP ksp) : ksp_(ksp) {}

  // Collective. Brings the program up to date, or throws NotRecordable.
  // With `may_use_stream`, the solve is timed and the faster of graphs and the stream is kept.
  void prepare(Reading &reading, KspSettings read, bool may_use_stream);

  // Solves and waits. Host vectors are staged.
  void solve();

  // Whether `start` can return before the solve ends.
  bool can_run_unattended() const;
  void start(StreamView stream);
  // Once that stream is idle. Gives the KSP the first failure since the last call, or else the latest result.
  void collect();

  // For KSPBuildSolution(), where `into` may be null.
  Vec build_solution(Vec into);
  // For KSPBuildResidual(). False if the method keeps no residual of its own.
  bool build_residual(Vec into);

  const Device &device() const { return *ranks_->device(); }
  Backend backend() const { return uses_stream() ? Backend::stream : device().backend(); }
  // Why the last solve had that backend, if the clock had a part in it.
  const char *reason_for_backend() const { return may_use_stream_ ? replay_.reason() : nullptr; }
  std::string description() const;

 private:
  struct Timing {
    double start = 0;
    double seconds_an_iteration = INFINITY;  // Until a timed solve has ended.
    bool is_one_unchanged_graph = true;
  };

  bool uses_stream() const { return may_use_stream_ && replay_.uses_stream(); }
  void choose_replay(bool may_use_stream);
  void make_room_for_reports(Structure &structure);
  void launch(const Scalar *b, Scalar *x, StreamView stream);
  void finish(const Progress &result);
  Outcomes &blocking_outcomes() const { return outcomes_->data()[0]; }
  Outcomes &unattended_outcomes() const { return outcomes_->data()[1]; }
  void deliver_reports(int count);
  bool check_on_host(const Progress &progress, const Iterate &iterate);

  KSP ksp_;
  CommunicatorPtr ranks_;
  Memo<Solver> solver_;
  ReplayChoice replay_;
  bool may_use_stream_ = false;
  Timing timing_;
  Settings settings_{};
  bool checks_on_host_ = false;
  std::vector<std::string> host_steps_;
  Buffer<Scalar> staged_b_, staged_x_;
  std::shared_ptr<Buffer<Report>> reports_;  // A caller's graph may hold it too.
  std::shared_ptr<Buffer<CgStep>> cg_steps_;
  std::shared_ptr<Buffer<Outcomes>> outcomes_;
  int delivered_ = 0;
  const Iterate *iterate_ = nullptr;  // While monitors and the convergence test run.
  Owned<Vec> built_solution_;
};

}  // namespace shellgraph
