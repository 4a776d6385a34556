// A PCSHELL that has opted in to capture.
#pragma once

#include "petsc/shell/user_callback.hpp"

namespace shellgraph {

void enable_pc_shell(PC pc);
// Throws unless the PC has opted in.
CallbackStream &stream_of(PC pc);

}  // namespace shellgraph
