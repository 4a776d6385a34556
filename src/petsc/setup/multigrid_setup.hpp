// Multigrid's set-up for new values. PETSc directs it, and the device does the Galerkin products and Chebyshev's
// estimates.
#pragma once

#include "petsc/internals/preconditioners.hpp"
#include "petsc/reading/reading.hpp"

namespace shellgraph {

// The one that its smoother is set up with.
Mat matrix_on(const MultigridStructure::Level &level);

// Collective. Call before the levels are read, since in the caller's graph their updates must follow the products.
void offer_multigrid_set_up(const Reading &reading, PC pc, const MultigridStructure &mg);

}  // namespace shellgraph
