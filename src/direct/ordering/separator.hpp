// A light set of vertices whose removal splits a graph into two parts of similar weight.
#pragma once

#include <cstdint>
#include <vector>

#include "direct/ordering/graph.hpp"

namespace shellgraph {

// No edge joins the left to the right.
enum class GraphPart : std::uint8_t { left, right, separator };

// Whether it is mostly a structured grid with a stencil of at most seven points.
bool is_star_grid(const AdjacencyGraph &graph);

// The neighbours of each vertex must ascend. The result is the same for any number of threads. A part of a star grid
// takes a fraction of the time.
std::vector<GraphPart> find_separator(const AdjacencyGraph &graph, bool is_in_star_grid, int threads);

}  // namespace shellgraph
