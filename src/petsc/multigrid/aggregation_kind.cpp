#include "petsc/multigrid/aggregation_kind.hpp"

#include "petsc/internals/krylov_methods.hpp"
#include "petsc/internals/preconditioners.hpp"
#include "preconditioners/aggregation/aggregation.hpp"

namespace shellgraph {
namespace {

AggregationSettings aggregation_settings(PC pc, const GamgSettings &gamg) {
  AggregationSettings settings;
  settings.thresholds = gamg.thresholds;
  settings.aggressive_levels = static_cast<int>(gamg.aggressive_levels);
  settings.aggressive_distance = static_cast<int>(gamg.aggressive_distance);
  settings.smoothing_steps = static_cast<int>(gamg.smoothing_steps);
  settings.given_spectrum = {gamg.lowest_eigenvalue, gamg.highest_eigenvalue};
  PetscInt steps = settings.estimate_steps;
  SG_PETSC(PetscOptionsGetInt(get(PetscObjectGetOptions, object(pc)), prefix_of(pc), "-pc_gamg_esteig_ksp_max_it",
                              &steps, nullptr));
  require(steps >= 1 && steps <= 1000, Error::Kind::argument, "-pc_gamg_esteig_ksp_max_it must be from 1 to 1000");
  require(settings.aggressive_distance >= 1, Error::Kind::argument, "-pc_gamg_aggressive_mis_k must be at least 1");
  settings.estimate_steps = static_cast<int>(steps);
  return settings;
}

NearNullSpace near_null_space_of(const Team &team, PC pc) {
  const Index block_size = local_index(get(MatGetBlockSize, preconditioning_matrix_of(pc)));
  const std::optional<NearNullVectors> vectors = near_null_vectors_of(pc);
  require(!vectors || vectors->count > 0, Error::Kind::argument, "The near-null space has no vectors");
  // A rank without rows has no coordinates either.
  const Index count = largest_on_any_rank(team.all(), vectors ? local_index(vectors->count) : 0);
  if (count == 0) return {block_size, block_size, {}};
  return {block_size, count,
          team.stacked(vectors ? vectors->by_rows.data() : nullptr, vectors ? vectors->by_rows.size() : 0)};
}

}  // namespace

AggregationKind::AggregationKind(PC pc, GamgSettings settings) : pc_(pc), gamg_(std::move(settings)) {
  limits.most_levels = gamg_.thresholds.size();
  limits.coarse_limit = gamg_.coarse_limit;
  limits.fewest_rows_a_rank = std::max<std::int64_t>(limits.fewest_rows_a_rank, gamg_.rows_a_rank);
  limits.gathers_coarsest_level = !gamg_.has_parallel_coarse_solver;
  keeps_interpolation = gamg_.reuses_interpolation;
  estimates_again = gamg_.estimates_again && gamg_.gives_estimates_to_smoothers;
  needs_coarse_level = true;
}

std::unique_ptr<Coarsener> AggregationKind::coarsener(const Team &team) const {
  NearNullSpace space = near_null_space_of(team, pc_);
  return make_aggregation(team.owners(), std::move(space), aggregation_settings(pc_, gamg_));
}

void AggregationKind::choose_smoother(KSP smoother) const {
  SG_PETSC(KSPSetType(smoother, KSPCHEBYSHEV));
  SG_PETSC(PCSetType(get(KSPGetPC, smoother), PCJACOBI));
}

void AggregationKind::prepare_smoother(KSP smoother, const TeamPtr & /*team*/, const Smoothing &smoothing,
                                       bool is_finest) const {
  const Spectrum spectrum = smoothing.spectrum;
  if (!gamg_.gives_estimates_to_smoothers || !has_type(smoother, {KSPCHEBYSHEV}) || !has_known_layout(smoother) ||
      spectrum.highest <= 0)
    return;
  const bool smooths_other_matrix =
      is_finest && get(PCGetUseAmat, pc_) && matrix_of(pc_) != preconditioning_matrix_of(pc_);
  // To Chebyshev's method, a bound of zero is one that is not known, and which it must estimate itself.
  const bool are_known = is_plain_jacobi(pc_of(smoother)) && !smooths_other_matrix;
  const ChebyshevData::Bounds bounds{std::max(spectrum.lowest, epsilon * spectrum.highest), spectrum.highest};
  store_provided_bounds(smoother, are_known ? bounds : ChebyshevData::Bounds{});
}

}  // namespace shellgraph
