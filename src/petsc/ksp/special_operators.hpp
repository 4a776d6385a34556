// The operators of the methods that do not just apply the KSP's matrix and preconditioner. See KspSettings.
#pragma once

#include "petsc/reading/table.hpp"

namespace shellgraph {

// The matrix, of any shape, its transpose, and a preconditioner for the normal equations.
SolveOperators read_least_squares_operators(Reading &reading, KSP ksp);
// The finest level's matrix, and a Cycle.
SolveOperators read_multigrid_iteration_operators(Reading &reading, KSP ksp);

}  // namespace shellgraph
