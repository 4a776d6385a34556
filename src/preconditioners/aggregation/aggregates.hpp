// Groups nodes around the members of a maximal independent set (MIS), or of one with distance 2 (MIS-2). An aggregate
// may span ranks, and counts for the one that has its root.
#pragma once

#include "preconditioners/aggregation/strength.hpp"

namespace shellgraph {

struct Aggregates {
  // Collective. No two roots are within `distance` edges of each other.
  Aggregates(const Communicator &ranks, const StrengthGraph &graph, int distance);

  Index count = 0;  // Of this rank's roots.
  // Global numbers, for this rank's nodes and then their ghosts. Below zero for an isolated node.
  Buffer<std::int64_t> of_node;
};

}  // namespace shellgraph
