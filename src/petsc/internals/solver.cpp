#include "petsc/internals/solver.hpp"

#include <petsc/private/kspimpl.h>
#include <petsc/private/pcimpl.h>
#include <petsc/private/snesimpl.h>

#include "runtime/scoped.hpp"

#include "petsc/base/hooks.hpp"
#include "petsc/internals/presolve.hpp"

namespace shellgraph {
namespace {

#if PETSC_VERSION_GE(3, 26, 0)
bool scales_diagonally(KSP /*ksp*/) { return false; }
bool scales_diagonally(PC /*pc*/) { return false; }
bool has_presolve(KSP ksp) { return original(ksp, ksp->presolve) || ksp->presolve_ew; }
PetscObjectState matrix_state_at_set_up(PC pc) { return pc->matstate.id == id_of(pc->pmat) ? pc->matstate.state : -1; }
PetscObjectState nonzero_state_at_set_up(PC pc) {
  return pc->matstate.id == id_of(pc->pmat) ? pc->matstate.nonzerostate : -1;
}
bool notices_new_matrix(KSP ksp) {
  Mat A = ksp->pc ? ksp->pc->mat : nullptr;
  return A && (ksp->amatstate.id != id_of(A) || ksp->amatstate.state != state_of(object(A)));
}
#else
bool scales_diagonally(KSP ksp) { return ksp->dscale; }
bool scales_diagonally(PC pc) { return pc->diagonalscale; }
bool has_presolve(KSP ksp) { return original(ksp, ksp->presolve) != nullptr; }
PetscObjectState matrix_state_at_set_up(PC pc) { return pc->matstate; }
PetscObjectState nonzero_state_at_set_up(PC pc) { return pc->matnonzerostate; }
bool notices_new_matrix(KSP /*ksp*/) { return false; }
#endif

}  // namespace

KspFunctions functions_of(KSP ksp) {
  _KSPOps &ops = *ksp->ops;
  return {ops.solve, ops.setup,         ops.reset,         ops.setfromoptions,
          ops.view,  ops.buildsolution, ops.buildresidual, ops.matsolve};
}

PcFunctions functions_of(PC pc) {
  return {pc->ops->setup, pc->ops->reset,          pc->ops->destroy, pc->ops->setfromoptions,
          pc->ops->apply, pc->ops->applytranspose, pc->ops->view};
}

InPlace<PetscErrorCode(PC)> set_up_on_blocks_of(PC pc) { return pc->ops->setuponblocks; }

InPlace<PetscErrorCode(KSP, Vec, Vec, void *)> presolve_of(KSP ksp) { return ksp->presolve; }

void *implementation_of(KSP ksp) { return ksp->data; }
void *implementation_of(PC pc) { return pc->data; }
void *implementation_of(SNES snes) { return snes->data; }

SolveFields fields_of(KSP ksp) {
  return {ksp->vec_rhs,  ksp->vec_sol, ksp->transpose_solve, ksp->reason, ksp->its,
          ksp->totalits, ksp->rnorm,   ksp->rnorm0,          ksp->ttol};
}

PC pc_of(KSP ksp) { return ksp->pc; }
Mat matrix_of(PC pc) { return pc->mat; }
Mat preconditioning_matrix_of(PC pc) { return pc->pmat; }
KSPNormType norm_type_of(KSP ksp) { return ksp->normtype; }
PCSide side_of(KSP ksp) { return ksp->pc_side; }

bool needs_set_up(KSP ksp) { return ksp->setupstage != KSP_SETUP_NEWRHS || notices_new_matrix(ksp); }
bool needs_set_up(PC pc) { return !pc->setupcalled || (!pc->reusepreconditioner && lags_behind_matrix(pc)); }
bool has_been_set_up(KSP ksp) { return ksp->setupstage != KSP_SETUP_NEW; }
bool has_been_set_up(PC pc) { return pc->setupcalled; }
bool keeps_pattern(PC pc) { return pc->flag == SAME_NONZERO_PATTERN; }
bool lags_behind_matrix(PC pc) { return matrix_state_at_set_up(pc) != state_of(object(pc->pmat)); }
bool has_pattern_of_its_set_up(PC pc) { return nonzero_state_at_set_up(pc) == get(MatGetNonzeroState, pc->pmat); }
bool was_set_from_options(PC pc) { return pc->setfromoptionscalled > 0; }
bool has_own_richardson(PC pc) { return pc->ops->applyrichardson != nullptr; }

const char *unrecorded_setting_of(KSP ksp) {
  const bool can_estimate = has_type(ksp, {KSPCG, KSPGMRES, KSPFGMRES}) && ksp->max_it <= 1'000'000;
  if (ksp->calc_ritz || (ksp->calc_sings && !can_estimate)) return "estimating eigenvalues";
  if (ksp->pc_side == PC_SYMMETRIC) return "symmetric preconditioning";
  if (scales_diagonally(ksp->pc)) return "PCSetDiagonalScale()";
  if (ksp->pc->ops->applyBA) return "a preconditioner that applies the operator itself";
  if (ksp->chknorm >= 0) return "-ksp_check_norm_iteration";
  if (ksp->err_hist) return "the error history";
  if (ksp->max_it < 1) return "a solve with no iterations";
  if (ksp->vec_sol && has_replaced_inner_product(ksp->vec_sol)) return "an inner product that is not PETSc's";
  return nullptr;
}

bool has_steps_around_method(KSP ksp) {
  return ksp->guess || ksp->guess_knoll || scales_diagonally(ksp) || has_presolve(ksp) || ksp->postsolve ||
         ksp->pc->ops->presolve || ksp->pc->ops->postsolve;
}

bool uses_explicit_transpose(KSP ksp) { return ksp->transpose.use_explicittranspose; }

bool is_observed(KSP ksp) { return needs_of_observers(ksp) != ObserverNeeds::nothing; }

ObserverNeeds needs_of_observers(KSP ksp) {
  const bool has_views = ksp->numberreasonviews > 0 || ksp->view || ksp->viewPre || ksp->viewRate || ksp->viewMat ||
                         ksp->viewPMat || ksp->viewRhs || ksp->viewSol || ksp->viewMatExp || ksp->viewEV ||
                         ksp->viewSV || ksp->viewEVExp || ksp->viewFinalRes || ksp->viewPOpExp;
  if (has_views || ksp->calc_sings) return ObserverNeeds::more;
  if (has_monitors(ksp)) return needs_of_monitors(ksp);
  if (ksp->res_hist) return ObserverNeeds::norms;
  return ksp->convergedreasonviewer ? ObserverNeeds::outcome : ObserverNeeds::nothing;
}

ConvergenceTest test_of(KSP ksp) { return {ksp->converged, ksp->cnvP}; }

std::optional<DefaultTest> as_default_test(ConvergenceTest test) {
  const bool is_lsqr = test.function == KSPLSQRConvergedDefault;
  if ((test.function != KSPConvergedDefault && !is_lsqr) || !test.context) return std::nullopt;
  const auto &data = *static_cast<const KSPConvergedDefaultCtx *>(test.context);
  return DefaultTest{data.convmaxits == PETSC_TRUE, data.initialrtol == PETSC_TRUE, data.mininitialrtol == PETSC_TRUE,
                     is_lsqr};
}

void call_convergence_test(KSP ksp, PetscInt iteration, PetscReal norm) {
  SG_PETSC(ksp->converged(ksp, iteration, norm, &ksp->reason, ksp->cnvP));
}

bool has_monitors(KSP ksp) { return ksp->numbermonitors > 0; }

namespace {

template <class Function>
bool is_monitor(KSP ksp, PetscInt k, Function *function) {
  return reinterpret_cast<const void *>(ksp->monitor[k]) == reinterpret_cast<const void *>(function);
}

PetscViewer viewer_of_monitor(KSP ksp, PetscInt k) {
  return static_cast<PetscViewerAndFormat *>(ksp->monitorcontext[k])->viewer;
}

ObserverNeeds needs_of_monitor(KSP ksp, PetscInt k) {
  const auto is_any_of = [&](auto *...functions) {
    return (is_monitor(ksp, k, functions) || ...) && has_type(viewer_of_monitor(ksp, k), {PETSCVIEWERASCII});
  };
  if (is_any_of(KSPMonitorResidual, KSPMonitorResidualShort, KSPMonitorSingularValue, KSPLSQRMonitorResidual))
    return ObserverNeeds::norms;
  return is_any_of(KSPMonitorTrueResidual) ? ObserverNeeds::true_norms : ObserverNeeds::more;
}

Owned<Vec> vector_of_one(PetscScalar &entry) {
  Owned<Vec> v;
  SG_PETSC(VecCreateSeqWithArray(PETSC_COMM_SELF, 1, 1, &entry, v.out()));
  return v;
}

PetscErrorCode give_solution_as_residual(KSP ksp, Vec /*work*/, Vec into, Vec *residual) {
  return VecCopy(ksp->vec_sol, *residual = into);
}

// PETSc's monitor builds the residual, and takes its norm and b's. It is shown vectors of one entry that have those
// norms.
void show_true_norms(KSP ksp, const TrueNorms &norms, const std::function<void()> &monitor) {
  PetscScalar entries[] = {norms.residual, norms.right_hand_side};
  const Owned<Vec> r = vector_of_one(entries[0]), b = vector_of_one(entries[1]);
  const Scoped<Vec> as_solution(ksp->vec_sol, r), as_right_hand_side(ksp->vec_rhs, b);
  const Scoped builder(ksp->ops->buildresidual, &give_solution_as_residual);
  monitor();
}

}  // namespace

ObserverNeeds needs_of_monitors(KSP ksp, bool are_deferred) {
  ObserverNeeds needs = ObserverNeeds::nothing;
  for (PetscInt k = 0; k < ksp->numbermonitors; ++k) {
    const ObserverNeeds own = needs_of_monitor(ksp, k);
    needs = std::max(needs, are_deferred && own == ObserverNeeds::more ? ObserverNeeds::norms : own);
  }
  return needs;
}

void call_monitors(KSP ksp, PetscInt iteration, PetscReal norm, const TrueNorms &true_norms) {
  for (PetscInt k = 0; k < ksp->numbermonitors; ++k) {
    const auto monitor = [&] { SG_PETSC(ksp->monitor[k](ksp, iteration, norm, ksp->monitorcontext[k])); };
    needs_of_monitor(ksp, k) == ObserverNeeds::true_norms ? show_true_norms(ksp, true_norms, monitor) : monitor();
  }
}

PetscInt history_capacity_of(KSP ksp) { return ksp->res_hist ? static_cast<PetscInt>(ksp->res_hist_max) : 0; }
void add_to_history(KSP ksp, PetscReal norm) { SG_PETSC(KSPLogResidualHistory(ksp, norm)); }

void restart_history_if_wanted(KSP ksp) {
  if (ksp->res_hist_reset) ksp->res_hist_len = 0;
}

void unobserved(KSP ksp, const std::function<void()> &code) {
  const bool has_default_test = as_default_test(test_of(ksp)).has_value();
  const Scoped<decltype(ksp->converged)> test(ksp->converged, has_default_test ? ksp->converged : KSPConvergedSkip);
  const Scoped<PetscInt> limit(ksp->max_it,
                               has_default_test ? ksp->max_it : std::clamp<PetscInt>(ksp->its, 1, ksp->max_it));
  const Scoped<PetscInt> monitors(ksp->numbermonitors, 0);
  const Scoped<PetscReal *> history(ksp->res_hist, nullptr);
  const Scoped<PetscBool> errors(ksp->errorifnotconverged, PETSC_FALSE);
  code();
}

void undo_start_of_solve(KSP ksp) {
  PetscInt locks = 0;
  if (VecLockGet(ksp->vec_rhs, &locks) == PETSC_SUCCESS && locks > 0) (void)VecLockReadPop(ksp->vec_rhs);
  if (!ksp->pc->ops->postsolve) --ksp->pc->presolvedone;
}

}  // namespace shellgraph
