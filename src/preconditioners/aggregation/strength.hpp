// The graph along which nodes are aggregated. A node is a block of rows.
#pragma once

#include <optional>

#include "operators/algebra/ghost_exchange.hpp"
#include "preconditioners/algebraic/node_matrix.hpp"

namespace shellgraph {

struct GraphView {
  Index nodes, nodes_and_ghosts;
  CsrPattern edges;               // Columns from `nodes` on are on other ranks.
  const std::uint8_t *is_strong;  // Null if all edges are.

  template <class Each>
  SG_HD void for_neighbours(Index node, const Each &each) const {
    for (Index at = edges.starts[node]; at < edges.starts[node + 1]; ++at) {
      if (edges.columns[at] != node && (!is_strong || is_strong[at])) each(edges.columns[at]);
    }
  }

  // Such a node, as at a Dirichlet row, is left to the smoother.
  SG_HD bool is_isolated(Index node) const {
    bool has_neighbour = false;
    for_neighbours(node, [&](Index /*other*/) { has_neighbour = true; });
    return !has_neighbour;
  }
};

class StrengthGraph {
 public:
  // Collective. An edge's weight is the sum of the magnitudes in its block. It is strong if that, in either direction,
  // exceeds `threshold` times the geometric mean of its two nodes' own weights. Between ranks, only the one direction
  // counts. With a negative threshold, all edges are strong. The matrix's columns must ascend in each row.
  StrengthGraph(const CommunicatorPtr &ranks, const DistributedPattern &matrix, const Scalar *values, Index block_size,
                Real threshold);

  GraphView view() const { return {edges_.rows(), edges_.columns(), edges_.local.view(), is_strong_.data()}; }
  const GhostExchange &exchange() const { return *exchange_; }

 private:
  DistributedPattern edges_;
  std::optional<GhostExchange> exchange_;
  Buffer<std::uint8_t> is_strong_;
};

}  // namespace shellgraph
