// One solve of a KSP that has been taken over: recorded, or left to PETSc. All calls are collective.
#pragma once

#include <functional>

#include "petsc/internals/solver.hpp"
#include "petsc/solve/auto_choice.hpp"
#include "petsc/solve/recorded_solve.hpp"

namespace shellgraph {

struct Takeover {
  static constexpr const char *key = "shellgraph takeover";

  std::unique_ptr<RecordedSolve> recorded;
  AutoChoice automatic;
  std::string last_solve;  // For KSPView().
  bool was_recorded = false;
  bool is_awaited = false;  // The other ranks are on their way to agree on the program, and must hear of a failure.
  bool auto_chose_stock = false;
  bool needs_own_devices = false;          // Its tree cannot be recorded in shared teams.
  bool is_demanded = false;                // By KSPShellGraphSolveAsync().
  std::optional<StreamView> async_stream;  // Of a solve that may still run.
  // The reason, iteration count and norm of an asynchronous solve that had to block, and failed.
  std::optional<std::tuple<KSPConvergedReason, PetscInt, PetscReal>> failure_to_report;
};

// Whether the application has asked for this solver's solves to be recorded.
bool is_asked_for(KSP ksp);

// Whether the first set-up of its preconditioner may use the device, although no solve has been recorded yet.
bool may_set_up_on_device(KSP ksp, const Options &options);

// Whether -shellgraph_multigrid holds for this solver, or for one around it that is at work.
bool wants_own_multigrid(KSP ksp);
// Whether a solve or set-up on more ranks is under way.
bool is_inside_larger_solver(KSP ksp);

// For a solve that was asked for, and is left to PETSc. Under -shellgraph_strict that is an error.
void count_stock_solve(KSP ksp, const Options &options, const Cause &cause);

void solve_or_leave_to_petsc(KSP ksp);
void solve_async(KSP ksp, Vec b, Vec x, StreamView stream);
void wait_for_solve(KSP ksp);

// See Reading::Context. A set-up may share the operators of the solve that is to follow, unless a program is running.
int nesting_of_set_up();

// Call before a KSP's set-up, so that CUDA can start meanwhile.
void anticipate_solve(KSP ksp);

// The solves that the code starts count as a solver's inner ones.
void inside_solver(KSP ksp, const std::function<void()> &code);

}  // namespace shellgraph
