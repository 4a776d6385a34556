#include "petsc/multigrid/boomeramg_options.hpp"

namespace shellgraph {
namespace {

const std::string boomeramg_option = "-pc_hypre_boomeramg_";

constexpr const char *own_smoother = "Chebyshev's iteration with l1-Jacobi";
constexpr const char *own_interpolation = "extended+i interpolation";

constexpr std::pair<const char *, const char *> nearest_algorithms[] = {
    {"coarsen_type", "PMIS"},
    {"measure_type", "PMIS"},
    {"agg_num_paths", "coarsening twice"},
    {"interp_type", own_interpolation},
    {"vec_interp_variant", own_interpolation},
    {"interp_refine", own_interpolation},
    {"relax_type_all", own_smoother},
    {"relax_type_down", own_smoother},
    {"relax_type_up", own_smoother},
    {"relax_weight_all", own_smoother},
    {"outer_relax_weight_all", own_smoother},
    {"nodal_relaxation", own_smoother},
    {"no_CF", own_smoother},
    {"relax_type_coarse", "a direct solve"},
};

}  // namespace

void BoomerAmgOptions::read(PC pc) {
  const auto text = [&](const char *name) {
    return optional_string_option(object(pc), (boomeramg_option + name).c_str());
  };
  const auto real = [&](const char *name, PetscReal &value) {
    if (const auto given = text(name); given && !given->empty())
      SG_PETSC(PetscOptionsStringToReal(given->c_str(), &value));
  };
  const auto integer = [&](const char *name, PetscInt otherwise) {
    if (const auto given = text(name); given && !given->empty())
      SG_PETSC(PetscOptionsStringToInt(given->c_str(), &otherwise));
    return otherwise;
  };
  const ClassicalOptions usual;
  real("strong_threshold", classical.threshold);
  real("max_row_sum", classical.max_row_sum);
  real("truncfactor", classical.truncation);
  real("tol", tolerance);
  for (PetscReal *fraction : {&classical.threshold, &classical.max_row_sum, &classical.truncation})
    *fraction = std::clamp<PetscReal>(*fraction, 0, 1);
  cycles = std::max<PetscInt>(integer("max_iter", cycles), 1);
  classical.max_levels = std::max<PetscInt>(integer("max_levels", classical.max_levels), 1);
  classical.aggressive_levels = std::max<PetscInt>(integer("agg_nl", classical.aggressive_levels), 0);
  classical.unknowns = std::max<PetscInt>(integer("numfunctions", classical.unknowns), 0);
  classical.is_nodal = integer("nodal_coarsen", classical.is_nodal) != 0 ? PETSC_TRUE : PETSC_FALSE;
  classical.sweeps = std::max<PetscInt>(integer("grid_sweeps_all", classical.sweeps), 1);
  classical.coarse_size = std::max(integer("max_coarse_size", classical.coarse_size), usual.coarse_size);
  // Extended+i reaches further than hypre's usual interpolation, so it is always truncated.
  if (const PetscInt entries = integer("P_max", 0); entries > 0) classical.max_interp_entries = entries;
  if (const auto cycle = text("cycle_type")) classical.has_w_cycle = *cycle == "W" || *cycle == "w";
  if (integer("restriction_type", 0) != 0) only_in_hypre = boomeramg_option + "restriction_type";
  if (text("smooth_type")) only_in_hypre = boomeramg_option + "smooth_type";
  for (const auto &[name, nearest] : nearest_algorithms) {
    if (text(name)) substitutions.insert(boomeramg_option + name + " becomes " + nearest);
  }
}

}  // namespace shellgraph
