#include "petsc/setup/chebyshev_setup.hpp"

#include <algorithm>

#include "petsc/internals/krylov_methods.hpp"
#include "petsc/ksp/settings.hpp"
#include "runtime/hash.hpp"

namespace shellgraph {
namespace {

struct ChebyshevSetUp {
  static constexpr const char *key = "shellgraph chebyshev set-up";

  std::uint64_t stamp = 0;  // Of what PETSc's last set-up has left.
  std::optional<Options> offer;
};

struct IsEstimator {
  static constexpr const char *key = "shellgraph is an estimator";
};

ChebyshevData::Stamp stamp_of_matrices(KSP ksp) {
  Mat A = matrix_of(pc_of(ksp)), P = preconditioning_matrix_of(pc_of(ksp));
#if PETSC_VERSION_GE(3, 26, 0)
  const MatState a = get(MatGetState, A), p = get(MatGetState, P);
  return {a.id, a.state, a.nonzerostate, p.id, p.state, p.nonzerostate};
#else
  return {id_of(A), id_of(P), state_of(object(A)), state_of(object(P))};
#endif
}

// The noise is in a work vector, which a solve in PETSc overwrites.
std::uint64_t stamp_of_set_up(KSP ksp) {
  Hash stamp = Hash().add(get(KSPChebyshevGetKind, ksp)).add(Tolerances(ksp).most_iterations);
  stamp.add(is_known_to_be_positive_definite(preconditioning_matrix_of(pc_of(ksp))));
  KSP estimator = data_of<ChebyshevData>(ksp).estimator;
  if (Vec noise = estimator ? fields_of(estimator).b : nullptr) stamp.add(id_of(noise)).add(state_of(object(noise)));
  return stamp.add(id_of(estimator)).value();
}

bool has_short_cut(KSP ksp) {
  const auto &last = attached<ChebyshevSetUp>(ksp);
  if (!last.offer || !has_been_set_up(ksp) || has_monitors(ksp) || last.stamp != stamp_of_set_up(ksp)) return false;
  const auto &data = data_of<ChebyshevData>(ksp);
  if (data.estimator) {
    Vec noise = fields_of(data.estimator).b;
    return noise && noise != fields_of(ksp).b && !has_steps_around_method(ksp);
  }
  const auto is_known = [](const ChebyshevData::Bounds &bounds) { return bounds.lowest != 0 && bounds.highest != 0; };
  return is_known(data.given) || (is_known(data.provided) && has_type(pc_of(ksp), {PCJACOBI}));
}

// Says whether the estimate has gone well.
bool estimate_again(KSP ksp) {
  const auto &data = data_of<ChebyshevData>(ksp);
  KSP estimator = data.estimator;
  // PETSc keeps an estimate for as long as the matrices are the same, even if their preconditioner was a reused one.
  if (!estimator || data.estimated_for == stamp_of_matrices(ksp)) return true;
  SG_PETSC(KSPSetPC(estimator, pc_of(ksp)));
  const SolveFields fields = fields_of(estimator);
  SG_PETSC(KSPSolve(estimator, fields.b, fields.x));
  PetscInt count = fields.reason > 0 || fields.reason == KSP_DIVERGED_ITS ? fields.iterations : 0;
  std::vector<PetscReal> real_parts(count), imaginary_parts(count);
  if (count > 0) SG_PETSC(KSPComputeEigenvalues(estimator, count, real_parts.data(), imaginary_parts.data(), &count));
  SG_PETSC(KSPSetPC(estimator, nullptr));
  if (count == 0) return false;
  const auto [lowest, highest] = std::minmax_element(real_parts.begin(), real_parts.begin() + count);
  store_estimated_bounds(ksp, {*lowest, *highest}, stamp_of_matrices(ksp));
  return true;
}

}  // namespace

void offer_to_estimate(KSP smoother, const Options &options) {
  if (has_type(smoother, {KSPCHEBYSHEV}) && has_known_layout(smoother))
    attached<ChebyshevSetUp>(smoother).offer = options;
}

std::optional<Options> take_offer_to_estimate(KSP smoother, KSP ksp) {
  auto *set_up = has_type(smoother, {KSPCHEBYSHEV}) ? find<ChebyshevSetUp>(smoother) : nullptr;
  if (!set_up || data_of<ChebyshevData>(smoother).estimator != ksp) return std::nullopt;
  note_eigenvalue_estimate(ksp);
  return std::exchange(set_up->offer, std::nullopt);
}

void note_eigenvalue_estimate(KSP ksp) { attached<IsEstimator>(ksp); }

bool is_eigenvalue_estimate(KSP ksp) { return find<IsEstimator>(ksp) != nullptr; }

bool estimates_eigenvalues(KSP smoother) {
  return has_type(smoother, {KSPCHEBYSHEV}) &&
         (!has_known_layout(smoother) || data_of<ChebyshevData>(smoother).estimator);
}

void set_up_chebyshev(KSP ksp, const std::function<void()> &stock_set_up) {
  if (!has_known_layout(ksp) || !pc_of(ksp) || !matrix_of(pc_of(ksp))) return stock_set_up();
  const auto &data = data_of<ChebyshevData>(ksp);
  auto &last = attached<ChebyshevSetUp>(ksp);
  // Unless PETSc estimates again, it does not restore noise that has been overwritten.
  const bool keeps_spoilt_noise = last.stamp != stamp_of_set_up(ksp) && data.estimated_for == stamp_of_matrices(ksp);
  if (!has_short_cut(ksp) || !estimate_again(ksp)) stock_set_up();
  // Finding PETSc's own stamp in its place shows that the short cut may write there.
  const bool can_be_repeated = !data.estimator || (!keeps_spoilt_noise && data.estimated_for == stamp_of_matrices(ksp));
  last.stamp = can_be_repeated ? stamp_of_set_up(ksp) : 0;
}

}  // namespace shellgraph
