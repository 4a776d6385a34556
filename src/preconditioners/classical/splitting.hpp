// Splits the rows into coarse and fine points by PMIS (De Sterck, Yang and Heys, 2006): an independent set, in which a
// point comes before its neighbours if more rows depend on it.
#pragma once

#include "preconditioners/classical/couplings.hpp"

namespace shellgraph {

struct Splitting {
  static constexpr std::int64_t fine = -1;
  static constexpr std::int64_t isolated = -2;  // It depends on nothing, as a Dirichlet row, so the smoother solves it.

  Index coarse_count = 0;  // On this rank.
  // For each column of the couplings, its global number on the coarse level, or one of the above.
  Buffer<std::int64_t> numbers;
};

// These are collective.
Splitting split_by_pmis(const Communicator &ranks, const Couplings &couplings);
// All unknowns of a node take its side.
Splitting split_like_nodes(const Communicator &ranks, const Couplings &couplings, const Splitting &nodes,
                           Index block_size);

}  // namespace shellgraph
