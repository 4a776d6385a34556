#pragma once

#include "comm/recorder.hpp"

namespace shellgraph {

// Records the largest magnitude among a vector's entries on all ranks, and gives its place.
const Real *largest_magnitude(Recorder &record, Index size, const Scalar *v);

}  // namespace shellgraph
