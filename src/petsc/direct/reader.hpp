// Our direct solver as a node of a recorded solve.
#pragma once

#include "petsc/reading/reading.hpp"

namespace shellgraph {

bool has_direct_solver(Mat factor);
bool has_direct_solver(PC pc);

// For an LU or Cholesky preconditioner that has been set up. Null unless our solver is at work in its factor.
OperatorPtr read_direct_solver(Reading &reading, PC pc, bool transposed);

// Collective. For this rank's blocks, which are set up and hold factors of any kind. Null unless our solver factors
// those of all ranks, side by side. The result is kept on `owner`.
OperatorPtr read_direct_blocks(Reading &reading, PC owner, const std::vector<PC> &blocks, bool transposed,
                               int round = 0);

// After solves that were not waited for, gives a preconditioner with our solver their outcome as its failed reason.
void collect_direct_solves(PC pc);

}  // namespace shellgraph
