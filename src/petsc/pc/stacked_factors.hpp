// The factors of all ranks of a team, as one block diagonal solve on their owner.
#pragma once

#include <vector>

#include "petsc/reading/reading.hpp"

namespace shellgraph {

// Collective. `solvers` are this rank's, apply ILU, ICC, LU or Cholesky once, and are set up. See
// read_blocks_of_teams() for the round.
OperatorPtr read_stacked_factors(Reading &reading, PC parent, const std::vector<KSP> &solvers, bool transposed,
                                 int round);

}  // namespace shellgraph
