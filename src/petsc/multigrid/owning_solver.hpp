// A multigrid's set-up follows the -shellgraph_ options of its KSP, with their prefix.
#pragma once

#include <petscksp.h>

namespace shellgraph {

void note_owning_solver(KSP ksp);
// Null if none has been noted, or it has been destroyed.
KSP owning_solver_of(PC pc);

}  // namespace shellgraph
