// The preconditioner of classical multigrid's smoothers: a diagonal that has been found on the device. It is copied to
// PETSc only if PETSc applies it.
#pragma once

#include "operators/diagonal.hpp"
#include "petsc/reading/reading.hpp"

namespace shellgraph {

void register_level_scaling();

// Call it again for new values. It does nothing to a PC of another type. Only a team's owner has a diagonal.
void give_scaling(PC pc, const TeamPtr &team, const std::shared_ptr<DiagonalOperator> &diagonal);

OperatorPtr read_level_scaling(Reading &reading, PC pc, bool transposed);

}  // namespace shellgraph
