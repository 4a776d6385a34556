// The parts of PCGAMG, and of the PCMG inside it, that another kind of aggregation needs.
#pragma once

#include <petscksp.h>

#include <optional>
#include <vector>

#include "petsc/base/objects.hpp"

namespace shellgraph {

// Gives the PC the options and setters of GAMG's own aggregation, under the plugin's name. If it has those
// already, its settings and coordinates stay.
void make_own_gamg_type(PC pc);
// These take any PC.
std::string_view gamg_type_of(PC pc);
bool has_own_gamg_type(PC pc);
bool is_own_multigrid_type(PC pc);

struct GamgSettings {
  std::vector<PetscReal> thresholds;  // One for each level that there may be.
  PetscInt coarse_limit, rows_a_rank;
  PetscInt smoothing_steps, aggressive_levels, aggressive_distance;
  PetscReal lowest_eigenvalue, highest_eigenvalue;
  bool has_parallel_coarse_solver, reuses_interpolation;
  bool gives_estimates_to_smoothers, estimates_again;
  const char *unsupported_option;  // Null if there is none.
  const char *layout_option;       // Likewise. It would only change GAMG's parallel layout or its ordering.
};
GamgSettings gamg_settings_of(PC pc);
PetscInt most_gamg_levels(PC pc);
bool gamg_reuses_interpolation(PC pc);
// For GAMG's own aggregation. Says whether it did so before.
bool stop_symmetrizing_graph(PC pc);

// From PCSetCoordinates(), MatSetNearNullSpace() or the DM.
struct NearNullVectors {
  PetscInt count;
  std::vector<PetscReal> by_rows;  // This rank's.
};
std::optional<NearNullVectors> near_null_vectors_of(PC pc);

// These call PCMG's own functions, which GAMG's have replaced.
void reset_multigrid(PC pc);  // The next use sets it up again.
void set_multigrid_from_options(PC pc);
void set_up_multigrid(PC pc);

// Has a set-up that is under way start afresh.
void forget_pattern(PC pc);

}  // namespace shellgraph
