// Turns factors of single values into factors of blocks, if the matrix has several coupled unknowns at each node.
//
// A node's rows depend on each other, so a sweep takes them one after the other. With L_d and U_d for the entries
// within the nodes, and L_o and U_o for the others,
//
//   (1 + L) D (1 + U) = (1 + L_o (1 + L_d)^-1) · (1 + L_d) D (1 + U_d) · (1 + (1 + U_d)^-1 U_o).
//
// The new triangles have no entry within a node, so each node is one level of a sweep, and the pattern gets no fill.
// The middle part stays in factors. Its explicit inverse would spoil the solve if a pivot is tiny, as the last one of a
// singular matrix can be.
#pragma once

#include <optional>

#include "preconditioners/triangular/factor_pattern.hpp"

namespace shellgraph {

class NodeBlocks {
 public:
  // Nothing unless the whole pattern consists of dense blocks of one size, from 2 to 8. Waits for the device.
  static std::optional<NodeBlocks> of(const FactorPattern &factors);

  TriangularFactors triangles(bool transposed) const {
    TriangularFactors factors = blocks_.triangles(transposed);
    factors.node_width = blocks_.block_size();
    return factors;
  }
  // Takes and gives values in the device's memory. It neither allocates nor waits.
  const Scalar *values(const Scalar *of_factors) const;

 private:
  NodeBlocks(FactorPattern blocks) : blocks_(std::move(blocks)), values_(blocks_.device(), blocks_.value_count()) {}

  FactorPattern blocks_;
  Buffer<Scalar> values_;
};

}  // namespace shellgraph
