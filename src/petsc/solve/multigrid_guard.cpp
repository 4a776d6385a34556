#include "petsc/solve/multigrid_guard.hpp"

#include <cmath>

#include "petsc/base/internal_objects.hpp"
#include "petsc/base/report.hpp"
#include "petsc/base/vectors.hpp"
#include "petsc/internals/gamg.hpp"
#include "petsc/ksp/settings.hpp"

namespace shellgraph {
namespace {

// An iteration on the GPU is some 25 times as fast as one on all cores. So this many take as long as a package's set-up
// and a usual solve, and trying them at most doubles that time.
constexpr int most_iterations_of_stand_in = 500;
// Coarsening costs about as much as this many iterations, so that is how many more the old interpolations may cause.
constexpr double iterations_for_coarsening = 12;

// By how much the solve says that it has reduced its own norm, although it may have done more.
PetscReal claimed_reduction(KSP ksp) {
  const SolveFields fields = fields_of(ksp);
  if (!(fields.reference_norm > 0)) return Tolerances(ksp).relative;
  return std::max(fields.target_norm, fields.norm) / fields.reference_norm;
}

}  // namespace

MultigridGuard::MultigridGuard(KSP ksp, RecordedSolve &recorded) : ksp_(ksp), recorded_(recorded) {
  has_stand_in_ = recorded.has_own_multigrid() && on_any_rank(comm_of(ksp), recorded.has_stand_in());
  if (!has_stand_in_) return;
  recorded.make_tentative(most_iterations_of_stand_in);
  if (recorded.settings().guess_is_zero) return;
  guess_ = duplicate(fields_of(ksp).x);
  SG_PETSC(VecCopy(fields_of(ksp).x, guess_));
}

bool MultigridGuard::accepts_result() {
  const std::string flaw = has_stand_in_ ? flaw_of_result() : "";
  for (const WatchedMultigrid &watched : recorded_.own_multigrids()) note_wear(watched);
  if (flaw.empty()) return true;
  SG_PETSC(PetscInfo(ksp_, "shellgraph: solving again, since %s\n", flaw.c_str()));
  start_again();
  if (on_any_rank(comm_of(ksp_), coarsen_again())) return false;
  for (const WatchedMultigrid &watched : recorded_.own_multigrids()) {
    if (watched.stands_in()) own_multigrid_of(watched.pc)->hand_back(flaw);
  }
  return false;
}

// Empty if there is none.
std::string MultigridGuard::flaw_of_result() {
  const KSPConvergedReason reason = fields_of(ksp_).reason;
  if (reason < 0) {
    PetscReal norm = 0;
    SG_PETSC(VecNorm(fields_of(ksp_).b, NORM_2, &norm));
    return std::isfinite(norm) ? std::string("the solve has ended with ") + KSPConvergedReasons[reason] : "";
  }
  if (std::string flaw = first_text(comm_of(ksp_), flaw_of_inner_solvers()); !flaw.empty()) return flaw;
  const bool claims_residual =
      !has_type(ksp_, {KSPLSQR}) &&
      (reason == KSP_CONVERGED_RTOL || reason == KSP_CONVERGED_ATOL || reason == KSP_CONVERGED_HAPPY_BREAKDOWN);
  return claims_residual ? flaw_of_true_residual() : "";
}

std::string MultigridGuard::flaw_of_inner_solvers() const {
  if (recorded_.has_held_back_error()) return "an inner solver has failed";
  const bool has_no_tolerance = fields_of(ksp_).reason == KSP_CONVERGED_ITS;
  for (const WatchedMultigrid &watched : recorded_.own_multigrids()) {
    if (!watched.solver || !watched.stands_in()) continue;
    const SolveFields inner = fields_of(watched.solver);
    if (inner.iterations > most_iterations_of_stand_in || (has_no_tolerance && inner.reason < 0))
      return describe(watched.solver) + " converges too slowly";
  }
  return "";
}

PetscReal MultigridGuard::norm_of_residual(Vec x) const {
  const UncountedSolves uncounted;
  const SolveFields fields = fields_of(ksp_);
  Mat A = matrix_of(pc_of(ksp_));
  Vec residual = recorded_.spare_vector();
  SG_PETSC((fields.is_transposed ? MatMultTranspose : MatMult)(A, x, residual));
  SG_PETSC(VecAYPX(residual, -1, fields.b));
  // No solver can remove what is inconsistent in a singular system's right-hand side.
  if (MatNullSpace space = get(MatGetNullSpace, A); space && !get(MatGetTransposeNullSpace, A))
    SG_PETSC(MatNullSpaceRemove(space, residual));
  PetscReal norm = 0;
  SG_PETSC(VecNorm(residual, NORM_2, &norm));
  return norm;
}

// A preconditioned norm measures the error, so even with a good multigrid the true residual may lag some digits behind
// it. If it lags by more than three, or by half of them, the solve goes on. It is a flaw if that does not bring it to
// half.
std::string MultigridGuard::flaw_of_true_residual() {
  constexpr int most_continuations = 2;
  const SolveFields fields = fields_of(ksp_);
  const PetscReal claimed = claimed_reduction(ksp_);
  const bool is_differenced = has_type(matrix_of(pc_of(ksp_)), {MATMFFD});
  const PetscReal noise = is_differenced ? std::cbrt(epsilon) : std::sqrt(epsilon);
  const PetscReal acceptable = std::max(std::sqrt(claimed), noise);
  const PetscReal wanted = std::clamp<PetscReal>(1000 * claimed, noise, acceptable);
  PetscReal scale = 0, residual = norm_of_residual(fields.x);
  SG_PETSC(VecNorm(fields.b, NORM_2, &scale));
  if (guess_ && residual > wanted * scale) scale = std::max(scale, norm_of_residual(guess_));
  for (int k = 0; k < most_continuations && residual > wanted * scale; ++k) {
    if (!recorded_.go_on_until(fields.norm * wanted * scale / residual / 4)) break;
    residual = norm_of_residual(fields.x);
  }
  return residual <= acceptable * scale ? "" : "the true residual has not converged";
}

void MultigridGuard::note_wear(const WatchedMultigrid &watched) const {
  OwnMultigrid *own = own_multigrid_of(watched.pc);
  if (!own || !own->follows_wear) return;
  KSP solver = watched.solver ? watched.solver : ksp_;
  const PetscReal reduction = watched.solver ? Tolerances(solver).relative : claimed_reduction(solver);
  const double digits = reduction > 0 && reduction < 0.1 ? -std::log10(reduction) : 1;
  const auto iterations = static_cast<double>(fields_of(solver).iterations);
  OwnMultigrid::Wear &wear = own->wear;
  if (!wear.has_new_values) {
    wear.first_iterations_a_digit = std::max(wear.first_iterations_a_digit, iterations / digits);
    return;
  }
  constexpr double usual_spread = 1.25;
  wear.further_iterations += std::max(iterations - usual_spread * wear.first_iterations_a_digit * digits - 1, 0.0);
  wear.is_worn_out = wear.further_iterations > iterations_for_coarsening;
}

// Says whether any levels stem from other values than the matrix has now, and drops those.
bool MultigridGuard::coarsen_again() const {
  bool has_dropped = false;
  for (const WatchedMultigrid &watched : recorded_.own_multigrids()) {
    if (!watched.stands_in()) continue;
    OwnMultigrid::Wear &wear = own_multigrid_of(watched.pc)->wear;
    if (!on_any_rank(comm_of(watched.pc.get()), wear.has_new_values || lags_behind_matrix(watched.pc))) continue;
    reset_multigrid(watched.pc);
    wear = {};
    has_dropped = true;
  }
  return has_dropped;
}

void MultigridGuard::start_again() {
  const SolveFields fields = fields_of(ksp_);
  recorded_.forget_solve();
  SG_PETSC(guess_ ? VecCopy(guess_, fields.x) : VecZeroEntries(fields.x));
  fields.reason = KSP_CONVERGED_ITERATING;
  fields.iterations = 0;
  restart_history_if_wanted(ksp_);
}

}  // namespace shellgraph
