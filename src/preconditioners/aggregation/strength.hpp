// The graph along which nodes are aggregated. A node is a block of rows, and the graph has only this rank's.
#pragma once

#include "operators/algebra/distributed_pattern.hpp"

namespace shellgraph {

struct GraphView {
  Index nodes;
  CsrPattern edges;               // Columns from `nodes` on are on other ranks.
  const std::uint8_t *is_strong;  // Null if all edges are.

  template <class Each>
  SG_HD void for_neighbours(Index node, const Each &each) const {
    for (Index at = edges.starts[node]; at < edges.starts[node + 1]; ++at) {
      const Index other = edges.columns[at];
      if (other < nodes && other != node && (!is_strong || is_strong[at])) each(other);
    }
  }

  // Such a node, as at a Dirichlet row, is left to the smoother.
  SG_HD bool is_isolated(Index node) const {
    for (Index at = edges.starts[node]; at < edges.starts[node + 1]; ++at) {
      if (edges.columns[at] != node && (!is_strong || is_strong[at])) return false;
    }
    return true;
  }
};

class StrengthGraph {
 public:
  // An edge's weight is the sum of the magnitudes in its block. It is strong if that, in either direction, exceeds
  // `threshold` times the geometric mean of its two nodes' own weights. With a negative threshold, all edges are.
  // The matrix's columns must ascend in each row.
  StrengthGraph(const DevicePtr &device, const DistributedPattern &matrix, const Scalar *values, Index block_size,
                Real threshold);

  GraphView view() const { return {edges_.rows(), edges_.view(), is_strong_.data()}; }

 private:
  DevicePattern edges_;
  Buffer<std::uint8_t> is_strong_;
};

}  // namespace shellgraph
