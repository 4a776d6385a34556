// Changes to a solver that hold although the program has set it up in code. The view's hints name them.
#pragma once

#include <petscksp.h>

namespace shellgraph {

// Follows -shellgraph_replace and -shellgraph_lag. The KSP may get another type.
void apply_overrides(KSP ksp);

}  // namespace shellgraph
