// Gives an AIJ matrix new values from the device's memory, now or at each launch of the caller's graph.
#pragma once

#include <petscmat.h>

#include "runtime/buffer.hpp"
#include "runtime/types.hpp"

namespace shellgraph {

// Collective. The values are those of the block of owned columns, then those of the other, each in its own order.
void write_aij_values(Mat A, const Device &device, const Scalar *values, StreamView callers_capture);

}  // namespace shellgraph
