// `-pc_type shellgraphamg`: classical multigrid whose levels are built on the device.
#pragma once

#include "petsc/multigrid/classical_kind.hpp"

namespace shellgraph {

void register_classical_type();

// For a PC of that type.
ClassicalOptions &classical_options_of(PC pc);

}  // namespace shellgraph
