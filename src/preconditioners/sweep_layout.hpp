// How one triangle's rows are dealt out to threads, and how its entries are stored.
//
// The rows are sorted by level, and each level starts a new warp. A row has from one thread to a whole warp, by its
// length. A warp's entries are interleaved, so that its loads are contiguous.
#pragma once

#include "kernels/launch.hpp"
#include "preconditioners/triangular_factors.hpp"

namespace shellgraph {

// Where entry k of a row is, counted from the start of its warp's entries. `threads` is a power of two.
inline std::size_t place_in_warp(Index k, int first_lane, int threads) {
  const Index within_step = k & (threads - 1);
  return static_cast<std::size_t>(k - within_step) * (warp_size / threads) + first_lane + within_step;
}

struct SweepLayout {
  SweepLayout(const Triangle &triangle, Direction direction);

  std::vector<Index> rows;                  // For each thread. Below zero unless it is the first of a row's threads.
  std::vector<std::uint8_t> threads_a_row;  // For each warp. Empty if it is 1 for all.
  std::vector<std::size_t> warp_starts{0};  // Into the next two.
  std::vector<Index> columns, sources;      // As in the triangle. Below zero in padding.
};

}  // namespace shellgraph
