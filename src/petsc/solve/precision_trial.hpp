// What -shellgraph_single_precision has gained: one solve is timed with the preconditioner in both precisions.
#pragma once

#include <petscksp.h>

#include "solvers/solver.hpp"

namespace shellgraph {

// Collective. Prints the times and the iterations. It leaves the vectors of the settings as they are.
void compare_precisions(KSP ksp, const CommunicatorPtr &ranks, Solver &narrow, Settings settings);

}  // namespace shellgraph
