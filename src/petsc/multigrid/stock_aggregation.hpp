// GAMG's own first set-up, with the same aggregates in less time.
#pragma once

#include <petscksp.h>

namespace shellgraph {

// Collective. For a PCGAMG that must coarsen.
void coarsen_in_petsc(PC pc);

}  // namespace shellgraph
