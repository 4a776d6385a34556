#include "petsc/multigrid/classical_kind.hpp"

#include "petsc/internals/gamg.hpp"
#include "petsc/internals/krylov_methods.hpp"
#include "petsc/internals/preconditioners.hpp"
#include "petsc/mat/level_scaling.hpp"
#include "preconditioners/classical/classical.hpp"
#include "preconditioners/dense_inverse.hpp"

namespace shellgraph {
namespace {

// The bounds that the plugin has last given a smoother. Any others are the application's, and stay.
struct GivenRange {
  static constexpr const char *key = "shellgraph smoothing range";

  Spectrum range;
};

void give_range(KSP smoother, Spectrum range) {
  SG_PETSC(KSPChebyshevSetEigenvalues(smoother, range.highest, range.lowest));
  attached<GivenRange>(smoother).range = range;
}

void require_option(bool holds, const char *name, const char *rule) {
  if (!holds) throw Error(Error::Kind::argument, std::string("-pc_shellgraphamg_") + name + " must be " + rule);
}

}  // namespace

ClassicalKind::ClassicalKind(PC pc, ClassicalOptions options) : pc_(pc), options_(options) {
  if (options_.unknowns == 0) options_.unknowns = get(MatGetBlockSize, preconditioning_matrix_of(pc));
  const auto is_fraction = [](PetscReal value) { return value >= 0 && value <= 1; };
  require_option(is_fraction(options.threshold), "threshold", "from 0 to 1");
  require_option(is_fraction(options.max_row_sum), "max_row_sum", "from 0 to 1");
  require_option(is_fraction(options.truncation), "truncation", "from 0 to 1");
  require_option(options.max_interp_entries >= 1, "max_interp_entries", "at least 1");
  require_option(options.aggressive_levels >= 0, "aggressive_levels", "at least 0");
  require_option(options.max_levels >= 1, "max_levels", "at least 1");
  require_option(options.coarse_size >= 1, "coarse_size", "at least 1");
  const bool splits_node =
      options_.unknowns < 1 || row_layout(preconditioning_matrix_of(pc))->n % options_.unknowns != 0;
  require_option(!on_any_rank(comm_of(pc), splits_node), "unknowns", "a divisor of each rank's rows");
  limits.most_levels = options.max_levels;
  limits.coarse_limit = options.coarse_size;
  limits.largest_direct_size = std::max<std::int64_t>(largest_dense_size, options.coarse_size);
}

std::unique_ptr<Coarsener> ClassicalKind::coarsener(const Team &team) const {
  return make_classical(team.owners(), {{options_.threshold, options_.max_row_sum},
                                        {local_index(options_.max_interp_entries), options_.truncation},
                                        local_index(options_.aggressive_levels),
                                        local_index(options_.unknowns),
                                        options_.is_nodal == PETSC_TRUE});
}

// Another preconditioner than l1-Jacobi leaves Chebyshev's method to estimate its bounds.
void ClassicalKind::choose_smoother(KSP smoother) const {
  constexpr PetscInt steps_a_sweep = 3;  // About as good as the symmetric sweep of Gauss-Seidel that BoomerAMG has.
  PC scaling = get(KSPGetPC, smoother);
  SG_PETSC(KSPSetType(smoother, KSPCHEBYSHEV));
  SG_PETSC(KSPSetNormType(smoother, KSP_NORM_NONE));
  SG_PETSC(KSPSetConvergenceTest(smoother, KSPConvergedSkip, nullptr, nullptr));
  SG_PETSC(KSPSetTolerances(smoother, PETSC_CURRENT, PETSC_CURRENT, PETSC_CURRENT, steps_a_sweep * options_.sweeps));
  SG_PETSC(PCSetType(scaling, level_scaling_type));
  if (was_set_from_options(pc_)) SG_PETSC(PCSetFromOptions(scaling));
  if (has_type(scaling, {level_scaling_type})) give_range(smoother, {0.1F, 1});
}

// Each level with a W doubles the visits to those below it, whose kernels are too small to fill a GPU.
void ClassicalKind::choose_cycle() const {
  constexpr PetscInt levels_with_w = 3;
  const PetscInt levels = get(PCMGGetLevels, pc_);
  if (options_.has_w_cycle) SG_PETSC(PCMGSetCycleType(pc_, PC_MG_CYCLE_W));
  for (PetscInt k = 1; k + levels_with_w < levels; ++k) SG_PETSC(PCMGSetCycleTypeOnLevel(pc_, k, PC_MG_CYCLE_V));
  if (was_set_from_options(pc_)) set_multigrid_from_options(pc_);
}

void ClassicalKind::prepare_smoother(KSP smoother, const TeamPtr &team, const Smoothing &smoothing,
                                     bool /*is_finest*/) const {
  give_scaling(pc_of(smoother), team, smoothing.scaling);
  const auto *given = find<GivenRange>(smoother);
  if (!given || !has_type(smoother, {KSPCHEBYSHEV}) || !has_known_layout(smoother)) return;
  const auto &data = data_of<ChebyshevData>(smoother);
  if (!data.estimator && data.given.lowest == given->range.lowest && data.given.highest == given->range.highest)
    give_range(smoother, smoothing.spectrum);
}

}  // namespace shellgraph
