// Turns recorded steps into the nodes of a CUDA graph.
#pragma once

#include "runtime/program.hpp"

namespace shellgraph {

// Appends the steps in [first, last), which must fit in a graph or be collectives. `capturing` is the stream whose
// capture the graph belongs to, if there is one. Collectives need one.
void add_steps(GraphTail &graph, const Step *first, const Step *last, StreamView capturing);

}  // namespace shellgraph
