// One KSP's recorded program, from reading the KSP to reporting the result.
#pragma once

#include "petsc/ksp/inner_results.hpp"
#include "petsc/ksp/listener.hpp"
#include "petsc/ksp/settings.hpp"
#include "petsc/reading/reading.hpp"
#include "petsc/solve/estimates.hpp"
#include "petsc/solve/operator_check.hpp"
#include "solvers/batch_solver.hpp"
#include "tuning/cost_model.hpp"
#include "tuning/replay_choice.hpp"

namespace shellgraph {

class RecordedSolve {
 public:
  explicit RecordedSolve(KSP ksp) : ksp_(ksp), check_(ksp) {}

  // Collective. Brings the program up to date, or throws NotRecordable. If `may_use_stream`, the solves are timed so
  // that the faster of the graph and the stream is kept.
  void prepare(const Reading::Context &context, const KspSettings &read, bool may_use_stream);

  // Solves and waits. Throws NotRecordable if PETSc can still take over, and memory runs out or the operator is wrong.
  void solve();

  // These serve the MultigridGuard. The first holds on all ranks or on none.
  bool has_own_multigrid() const { return has_own_multigrid_; }
  const std::vector<WatchedMultigrid> &own_multigrids() const { return own_multigrids_; }
  bool has_stand_in() const;
  // For a solve that may be done again: it gives up after so many iterations, and its inner solvers raise no error.
  void make_tentative(int most_iterations);
  bool has_held_back_error() const { return inner_results_.has_held_back_error; }
  // Iterates on from the solution until the method's norm is below `target`. Says whether it has got there.
  bool go_on_until(PetscReal target);
  // Takes back the count of the solve, and the failures that it has left in the preconditioners.
  void forget_solve();
  Vec spare_vector();

  // For when another solve has overwritten the KSP's fields since.
  void deliver_result_again() const;
  // For one column of a batch, which has no inner solver with results on the device.
  void deliver_to_inner_solvers(const Progress &result);

  // Whether `start` can return before the solve ends.
  bool can_run_unattended() const;
  void start(StreamView stream);
  // Once that stream is idle. Gives the KSP the first failure since the last call, or else the latest result.
  void collect();

  // After a solve, these serve others with the same operators and settings. Null if the program cannot be batched.
  BatchSolver *batch_for(PetscInt columns);
  const Settings &settings() const { return settings_; }
  double flops_an_iteration() const { return solver_.kept->flops_an_iteration(); }

  // For KSPBuildSolution(), where `into` may be null.
  Vec build_solution(Vec into);
  // For KSPBuildResidual(). False if the method keeps no residual of its own.
  bool build_residual(Vec into);

  const DevicePtr &shared_device() const { return team_->device(); }
  const Device &device() const { return *team_->device(); }
  Backend backend() const { return uses_stream() ? Backend::stream : team_->backend(); }
  // Whether the last `prepare` had to record a program.
  bool has_new_program() const { return solver_.was_made; }
  // If timing decided between the graph and the stream, this says why. Otherwise it is null.
  const char *reason_for_backend() const { return may_use_stream_ ? replay_.reason() : nullptr; }

  // For the cost model, on this rank.
  Iteration iteration() const;
  double entries_of_last_solve() const { return flops_ / flops_an_entry; }

  // Whether each iteration waits only for monitors that have built no solution or residual.
  bool could_defer_monitors() const { return could_defer_monitors_ && !has_used_iterate_; }
  std::shared_ptr<const Outline> outline() const { return outline_; }

  std::string description;  // Of the program, for KSPView(). Each `prepare` writes it anew.

 private:
  static constexpr double flops_an_entry = 2;

  struct Timing {
    double start = 0;
    double seconds_an_iteration = INFINITY;  // Until a timed solve has ended.
    bool is_one_unchanged_graph = true;
  };

  // What the owner of a team calls during a replay, and all its members then do.
  struct Services {
    std::function<void(const Report *first, int count)> take_reports;
    std::function<void(Progress, Iterate)> check_on_host;
  };

  std::shared_ptr<Services> make_services();
  bool uses_stream() const { return may_use_stream_ && replay_.uses_stream(); }
  void read_and_record(Reading &reading, KspSettings read, const Timing &last);
  bool needs_room_for_other_work(const Reading &reading) const;
  void make_room(const TeamPtr &team, const Structure &structure);
  bool agree_on_host_check(Reading &reading, bool is_needed);
  SolveOperators read_operators(Reading &reading, KspSettings &read);
  void choose_replay(Reading &reading, const Timing &last);
  PetscInt64 reports_needed() const;
  void make_room_for_reports(Reading &reading, const Structure &structure);
  void stage_vectors();
  std::string describe_program(const std::vector<Cause> &host_steps) const;
  void report_norm(PetscInt iteration, PetscReal norm) const;
  void note_launch() const;
  void launch(StreamView stream);
  void replay_on_owner();
  void finish(const Progress &result);
  Outcomes &blocking_outcomes() const { return outcomes_->data()[0]; }
  Outcomes &unattended_outcomes() const { return outcomes_->data()[1]; }
  bool prints() const { return has_monitors(ksp_) || listeners_.size() > 1; }
  void deliver_reports(int count);
  void take_reports(const Report *first, int count);
  void take_report(const Report &report);
  void clear_reports();
  void note_use_of_iterate();
  void require_current_values();
  void check_on_host(Progress progress, Iterate iterate);

  KSP ksp_;
  OperatorCheck check_;
  TeamPtr team_;
  Memo<Services> services_;
  std::shared_ptr<Outline> outline_ = std::make_shared<Outline>();
  ReusableMemo<Solver> solver_;
  std::unique_ptr<BatchSolver> batch_;
  ReplayChoice replay_;
  bool may_use_stream_ = false;
  Timing timing_;
  Settings settings_{};
  bool checks_on_host_ = false;
  bool defers_monitors_ = false, is_in_deferred_monitor_ = false;
  bool could_defer_monitors_ = false, has_used_iterate_ = false;
  bool is_preonly_ = false;
  bool keeps_history_ = true;
  bool overlaps_other_work_ = false;  // It stays set, so that a blocking solve in between costs no new recording.
  std::size_t host_steps_ = 0;
  double flops_ = 0;  // Of the last solve.
  Agreement host_check_, monitors_;
  InnerResults inner_results_;
  std::vector<WatchedMultigrid> own_multigrids_;
  bool has_own_multigrid_ = false;
  std::shared_ptr<GraphUpdates> updates_;  // From the reading of a captured solve until its start.
  std::weak_ptr<GraphUpdates> latest_graph_;
  const Solver *solver_of_latest_graph_ = nullptr;
  bool graph_keeps_values_ = false;  // On any rank.
  bool awaits_plain_solve_ = false;  // One that was started without a capture.
  Buffer<Scalar> staged_b_, staged_x_;
  std::shared_ptr<Buffer<Report>> reports_;  // A caller's graph may hold it too.
  Estimates estimates_;
  std::shared_ptr<Buffer<Outcomes>> outcomes_;
  int delivered_ = 0;
  bool has_stopped_ = false;               // At the latest check on the host.
  std::optional<PetscInt64> own_reports_;  // How many this rank needs,
  PetscInt64 most_reports_needed_ = 0;     // and the most that any rank of a shared team needs.
  std::vector<Listener> listeners_;        // This KSP's comes first.
  const Iterate *iterate_ = nullptr;       // While monitors and the convergence test run.
  Owned<Vec> built_solution_, spare_vector_;
};

}  // namespace shellgraph
