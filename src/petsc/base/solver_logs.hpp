// What each solver has done, and where its time went. Solvers with the same prefix share a log, and those without
// one if they have the same types and size.
#pragma once

#include <petscksp.h>

#include <array>
#include <deque>
#include <memory>

#include "petsc/base/outline.hpp"

namespace shellgraph {

struct SolverLog {
  // The first three are kinds of set-up.
  enum Activity { set_up, gamg_levels, new_values, recording, recorded_solves, host_steps, stock_solves, activities };

  double set_up_seconds() const { return seconds[set_up] + seconds[gamg_levels] + seconds[new_values]; }

  std::string prefix;
  std::string name;  // The prefix, or what tells a solver without one from the others.
  PetscInt most_rows = 0;
  PetscInt64 recorded = 0, left_to_petsc = 0, compared = 0;  // Solves.
  PetscInt64 waits_for_monitors = 0;                         // Host steps that -shellgraph_defer_monitors would save.
  std::array<double, activities> seconds{};
  std::shared_ptr<const Outline> tree;        // Of the latest recorded solve.
  Cause stock_cause;                          // Of the latest solve that was left to PETSc.
  bool has_answer_without_tolerance = false;  // As with preonly. Another solver would then give another answer.
};

// The solver must have its operators.
SolverLog &log_of(KSP ksp);
// In the order of their first use.
const std::deque<SolverLog> &solver_logs();
// Of all logs and activities.
double seconds_in_solvers();

// Adds the time for which it lives to a log. One inside another takes its time from that one's.
class Stopwatch {
 public:
  // Without a log, it uses that of the stopwatch around it, if there is one.
  explicit Stopwatch(SolverLog::Activity activity, SolverLog *log = nullptr);
  Stopwatch(const Stopwatch &) = delete;
  Stopwatch &operator=(const Stopwatch &) = delete;
  ~Stopwatch();

  static bool is_any_running();
  SolverLog *log() const { return log_; }

  SolverLog::Activity activity;

 private:
  Stopwatch *outer_;
  SolverLog *log_;
  double start_, inner_seconds_ = 0;
};

}  // namespace shellgraph
