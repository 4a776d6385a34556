// Watches PETSc's log events while its work is routed. That is the one place where a plugin sees which objects a
// callback uses, in time to redirect them, and which operations it calls that no capture can hold.
#pragma once

#include <string>

#include "petsc/base/objects.hpp"

namespace shellgraph {

void start_observing();
void stop_observing();

// Describes the first PETSc call since the last question that cannot be captured, and how to avoid it. Empty if there
// was none.
std::string take_observed_hazard();
// After an error in a callback: unlocks the vectors and ends the events of the PETSc calls that it cut short.
void unwind_interrupted_calls();

}  // namespace shellgraph
