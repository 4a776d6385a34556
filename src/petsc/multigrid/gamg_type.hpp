// GAMG whose levels are built on the device: `-pc_gamg_type shellgraph`, or any GAMG under `-shellgraph_multigrid`.
#pragma once

#include <petscksp.h>

namespace shellgraph {

void register_gamg_type();

// Lets the view say when the set-up of GAMG's own aggregation takes most of the time. Any PC may be given, or null.
void time_gamg_set_ups(PC pc);

}  // namespace shellgraph
