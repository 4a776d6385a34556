// One KSP's recorded program, from reading the KSP to reporting the result.
#pragma once

#include "petsc/ksp_settings.hpp"
#include "petsc/reading.hpp"
#include "solvers/solver.hpp"

namespace shellgraph {

class RecordedSolve {
 public:
  explicit RecordedSolve(KSP ksp) : ksp_(ksp) {}

  // Collective. Brings the program up to date, or throws NotRecordable.
  void prepare(Reading &reading);

  // Solves and waits. Host vectors are staged.
  void solve();

  // Whether `start` can return before the solve ends.
  bool can_run_unattended() const;
  void start(StreamView stream);
  // The stream must be idle.
  void finish();

  const Device &device() const { return *ranks_->device(); }
  std::string description() const;

 private:
  void make_room_for_reports(Structure &structure);
  void launch(const Scalar *b, Scalar *x, StreamView stream);
  void deliver_reports(int count);
  bool check_on_host(const Progress &progress, const Scalar *iterate);

  KSP ksp_;
  CommunicatorPtr ranks_;
  Memo<Solver> solver_;
  Settings settings_{};
  bool checks_on_host_ = false;
  std::vector<std::string> host_steps_;
  Buffer<Scalar> staged_b_, staged_x_;
  std::shared_ptr<Buffer<Report>> reports_;  // A caller's graph may hold it too.
  std::shared_ptr<Buffer<CgStep>> cg_steps_;
  int delivered_ = 0;
};

}  // namespace shellgraph
