#include "petsc/ksp/inner_results.hpp"

#include "petsc/internals/krylov_methods.hpp"

#include "petsc/ksp/settings.hpp"

namespace shellgraph {
namespace {

bool has_failed(PC pc) { return get(PCGetFailedReason, pc) != PC_NOERROR; }

bool has_norm(KSP ksp) { return norm_type_of(ksp) != KSP_NORM_NONE && !has_type(ksp, {KSPPREONLY, KSPNONE}); }

// PETSc stops at a first residual that is not finite, and has then not applied the preconditioner.
bool fails_before_preconditioner(KSP ksp, const Progress &failure) {
  const bool had_first_norm = std::isfinite(failure.reference_norm) && failure.reference_norm > 0;
  return norm_type_of(ksp) == KSP_NORM_UNPRECONDITIONED && failure.iterations == 0 && !had_first_norm;
}

void fail_parent(const InnerSolver &solver) {
  if (solver.parent) SG_PETSC(PCSetFailedReason(solver.parent, PC_SUBPC_ERROR));
}

void deliver_fixed_result(const InnerSolver &solver) {
  const SolveFields fields = fields_of(solver.ksp);
  fields.iterations = solver.fixed_iterations;
  fields.reason = has_failed(pc_of(solver.ksp)) ? KSP_DIVERGED_PC_FAILED : KSP_CONVERGED_ITS;
  if (fields.reason < 0) fail_parent(solver);
}

}  // namespace

void deliver_method_results(KSP ksp, const Progress &progress) {
  if (has_type(ksp, {KSPCG, KSPSTCG, KSPNASH})) {
    store_step_in_region(ksp, progress.length_in_region, progress.objective);
  } else if (progress.normal_equations_norm != 0 || progress.matrix_norm != 0) {
    store_normal_equations_norm(ksp, progress.normal_equations_norm);
    store_matrix_norm(ksp, progress.matrix_norm);
  }
}

void deliver_result(KSP ksp, const Progress &result) {
  deliver_method_results(ksp, result);
  const SolveFields fields = fields_of(ksp);
  fields.iterations = result.iterations;
  fields.norm = result.norm;
  if (result.reason != Reason::from_callback) fields.reason = petsc_reason(result.reason);
  if (result.reason != Reason::diverged_not_finite) return;
  SG_PETSC(PCReduceFailedReason(pc_of(ksp)));
  if (has_failed(pc_of(ksp))) fields.reason = KSP_DIVERGED_PC_FAILED;
}

void throw_not_converged(KSP ksp, KSPConvergedReason reason) {
  PetscFunctionBegin;  // In a debug build PetscError() pops a frame.
  throw PetscFailure{PetscError(PETSC_COMM_SELF, __LINE__, __func__, __FILE__, PETSC_ERR_NOT_CONVERGED,
                                PETSC_ERROR_INITIAL, "%s has not converged, reason %s", describe(ksp).c_str(),
                                KSPConvergedReasons[reason])};
}

InnerResults::InnerResults(std::vector<InnerSolver> solvers)
    : solvers_(std::move(solvers)), counts_(solvers_), results_(solvers_.size()), of_stateful_(solvers_.size()) {}

void InnerResults::take(const Team &team) {
  // Blocks have no state, and their number differs between the ranks.
  std::size_t count = 0;
  for (const InnerSolver &solver : solvers_) {
    if (solver.state) of_stateful_[count++] = solver.state->take_results();
  }
  if (count > 0) team.tell(of_stateful_.data(), count);
  for (std::size_t k = 0, next = 0; k < solvers_.size(); ++k) {
    if (solvers_[k].state) results_[k] = of_stateful_[next++];
  }
}

void InnerResults::forget_failures() const {
  for (const InnerSolver &solver : solvers_) {
    if (solver.ksp && fields_of(solver.ksp).reason < 0) fields_of(solver.ksp).reason = KSP_CONVERGED_ITERATING;
    if (solver.parent && get(PCGetFailedReason, solver.parent.get()) == PC_SUBPC_ERROR)
      SG_PETSC(PCSetFailedReason(solver.parent, PC_NOERROR));
  }
}

// Each solver comes after those inside it, so a failure reaches the top in one pass.
double InnerResults::deliver(KSP outermost, const Progress &result) {
  counts_.forget_solves();
  if (outermost) {
    const bool has_failed =
        result.reason == Reason::from_callback ? fields_of(outermost).reason < 0 : has_diverged(result.reason);
    counts_.add_solves(outermost, {1, result.iterations},
                       has_norm(outermost) && (!has_failed || fails_before_preconditioner(outermost, result)));
  }
  for (std::size_t k = solvers_.size(); k-- > 0;) {
    if (!solvers_[k].state || !solvers_[k].ksp) continue;
    const KrylovState::Results &results = results_[k];
    KSP ksp = solvers_[k].ksp;
    const Progress &failure = results.outcomes.first_failure;
    const bool is_sound =
        has_norm(ksp) && (failure.reason == Reason::none || fails_before_preconditioner(ksp, failure));
    const bool is_dropped = results.has_spoilt_a_result && counts_.is_inside_sound_solve(ksp);
    counts_.add_solves(ksp, results.totals, is_sound || is_dropped);
  }

  double flops = 0;
  KSP first_to_raise = nullptr;
  Reason reason_to_raise = Reason::none;
  for (std::size_t k = 0; k < solvers_.size(); ++k) {
    const InnerSolver &solver = solvers_[k];
    const KrylovState::Results results = std::exchange(results_[k], {});
    if (!solver.state && !counts_.was_skipped(solver.ksp)) deliver_fixed_result(solver);
    if (results.totals.solves == 0 || !solver.ksp) continue;
    fields_of(solver.ksp).total_iterations += static_cast<PetscInt>(results.totals.iterations);
    flops += solver.flops_an_iteration * static_cast<double>(results.totals.iterations);
    if (results.has_spoilt_a_result && counts_.is_inside_sound_solve(solver.ksp)) continue;
    deliver_result(solver.ksp, results.outcomes.latest);
    if (solver.fixed_iterations > 0) deliver_fixed_result(solver);
    if (results.has_spoilt_a_result || has_failed(pc_of(solver.ksp))) fail_parent(solver);
    const Reason failure = results.outcomes.first_failure.reason;
    if (failure == Reason::none || first_to_raise || !get(KSPGetErrorIfNotConverged, solver.ksp.get())) continue;
    first_to_raise = solver.ksp;
    reason_to_raise = failure;
  }
  has_held_back_error = first_to_raise && holds_back_errors;
  if (first_to_raise && !holds_back_errors) throw_not_converged(first_to_raise, petsc_reason(reason_to_raise));
  return flops;
}

}  // namespace shellgraph
