// A PCSHELL that has opted in to capture.
#pragma once

#include "petsc/user_callback.hpp"

namespace shellgraph {

void enable_pc_shell(PC pc);
// Throws unless the PC has opted in.
CallbackStream &stream_of(PC pc);
OperatorPtr record_pc_shell(Reading &reading, PC pc, bool transposed);

}  // namespace shellgraph
