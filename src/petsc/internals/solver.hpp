// The parts of a KSP and of a PC that have no getter or no setter.
#pragma once

#include <petscksp.h>
#include <petscsnestypes.h>

#include <functional>
#include <optional>

#include "petsc/internals/objects.hpp"

namespace shellgraph {

struct KspFunctions {
  InPlace<PetscErrorCode(KSP)> solve, setup, reset;
  InPlace<PetscErrorCode(KSP, PetscOptionItems)> setfromoptions;
  InPlace<PetscErrorCode(KSP, PetscViewer)> view;
  InPlace<PetscErrorCode(KSP, Vec, Vec *)> buildsolution;
  InPlace<PetscErrorCode(KSP, Vec, Vec, Vec *)> buildresidual;
  InPlace<PetscErrorCode(KSP, Mat, Mat)> matsolve;
};

struct PcFunctions {
  InPlace<PetscErrorCode(PC)> setup, reset, destroy;
  InPlace<PetscErrorCode(PC, PetscOptionItems)> setfromoptions;
  InPlace<PetscErrorCode(PC, Vec, Vec)> apply, applytranspose;
  InPlace<PetscErrorCode(PC, PetscViewer)> view;
};

KspFunctions functions_of(KSP ksp);
PcFunctions functions_of(PC pc);

InPlace<PetscErrorCode(PC)> set_up_on_blocks_of(PC pc);

// The type's own struct.
void *implementation_of(KSP ksp);
void *implementation_of(PC pc);
void *implementation_of(SNES snes);

// What a method reads and writes during a solve.
struct SolveFields {
  Vec &b, &x;
  PetscBool &is_transposed;
  KSPConvergedReason &reason;
  PetscInt &iterations, &total_iterations;
  PetscReal &norm, &reference_norm, &target_norm;
};

SolveFields fields_of(KSP ksp);

// Unlike PETSc's getters, these create nothing, and may give null.
PC pc_of(KSP ksp);
Mat matrix_of(PC pc);
Mat preconditioning_matrix_of(PC pc);
// As the last set-up has resolved them.
KSPNormType norm_type_of(KSP ksp);
PCSide side_of(KSP ksp);

// Whether KSPSetUp() or PCSetUp() would have work to do.
bool needs_set_up(KSP ksp);
bool needs_set_up(PC pc);
bool has_been_set_up(KSP ksp);
bool has_been_set_up(PC pc);
// In a set-up, whether only the matrix's values are new.
bool keeps_pattern(PC pc);
// Whether the matrix has changed since the set-up, as it may while the preconditioner is being reused.
bool lags_behind_matrix(PC pc);
// Whether the next set-up will keep the pattern.
bool has_pattern_of_its_set_up(PC pc);
bool has_own_richardson(PC pc);
bool was_set_from_options(PC pc);

// Names a setting that no recorded method reproduces, or gives null.
const char *unrecorded_setting_of(KSP ksp);
// Whether KSPSolve() does more than call the method: forming a guess, scaling, or calling the application.
bool has_steps_around_method(KSP ksp);
bool uses_explicit_transpose(KSP ksp);
// Whether each solve prints or stores more than its results: monitors, views, a history or eigenvalue estimates.
bool is_observed(KSP ksp);
// The most that any of those needs. All but `more` can be served afterwards, from a list of reports.
enum class ObserverNeeds { nothing, outcome, norms, true_norms, more };
ObserverNeeds needs_of_observers(KSP ksp);

struct ConvergenceTest {
  PetscErrorCode (*function)(KSP, PetscInt, PetscReal, KSPConvergedReason *, void *);
  void *context;
};
ConvergenceTest test_of(KSP ksp);

struct DefaultTest {
  bool converges_at_limit, is_relative_to_first_residual, is_relative_to_smaller;
  bool tests_normal_equations;  // LSQR's form of it.
};
// Nothing if it is another test.
std::optional<DefaultTest> as_default_test(ConvergenceTest test);
void call_convergence_test(KSP ksp, PetscInt iteration, PetscReal norm);

bool has_monitors(KSP ksp);
// With `are_deferred`, the user has vouched that those of the application need only the norms.
ObserverNeeds needs_of_monitors(KSP ksp, bool are_deferred = false);
// Of b - A x and of b.
struct TrueNorms {
  PetscReal residual = 0, right_hand_side = 0;
};
// KSPMonitor() for monitors that need no vectors. It is not collective.
void call_monitors(KSP ksp, PetscInt iteration, PetscReal norm, const TrueNorms &true_norms);

PetscInt history_capacity_of(KSP ksp);
void add_to_history(KSP ksp, PetscReal norm);
void restart_history_if_wanted(KSP ksp);

// Runs code during which the KSP calls none of the application's monitors or tests, keeps no history and raises no
// error for divergence. In place of such a test, a solve takes as many iterations as the last one.
void unobserved(KSP ksp, const std::function<void()> &code);

// KSPSolve() returns at once on an error. That would leave b locked, and after two errors PETSc would refuse the KSP.
void undo_start_of_solve(KSP ksp);

}  // namespace shellgraph
