// Turns recorded steps into the nodes of a CUDA graph.
#pragma once

#include "runtime/program.hpp"

namespace shellgraph {

// Adds the steps in [first, last), which must fit in a graph, to the graph that the stream is capturing.
void add_to_capture(const Program &program, const Step *first, const Step *last, StreamView stream);

}  // namespace shellgraph
