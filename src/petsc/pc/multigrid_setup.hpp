// Runs the costly parts of multigrid's next set-up on the device, if it keeps the patterns. PETSc still directs that
// set-up and receives each result, so its objects are never stale.
#pragma once

#include "petsc/internals/preconditioners.hpp"
#include "petsc/reading/table.hpp"

namespace shellgraph {

void offer_to_set_up(const Reading &reading, PC pc, const MultigridStructure &mg);
// What that saves.
Cost estimate_set_up(const MultigridStructure &mg);

}  // namespace shellgraph
