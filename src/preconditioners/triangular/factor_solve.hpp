// The solve with factors of a given pattern.
#pragma once

#include "preconditioners/triangular/node_blocks.hpp"
#include "preconditioners/triangular/triangular.hpp"

namespace shellgraph {

class FactorSolve final : public Operator {
 public:
  // Joining a node's rows inverts their small triangles. That costs a direct solve some accuracy, so it is optional.
  FactorSolve(const FactorPattern &factors, bool transposed, bool joins_nodes)
      : Operator(factors.size() * factors.block_size(), factors.size() * factors.block_size()),
        nodes_(joins_nodes ? NodeBlocks::of(factors) : std::nullopt),
        triangles_(factors.device(), nodes_ ? nodes_->triangles(transposed) : factors.triangles(transposed)) {}

  // In the pattern's order, and in the device's memory. It neither allocates nor waits.
  void set_values(const Scalar *values) { triangles_.set_values(nodes_ ? nodes_->values(values) : values); }
  void record_steps(Recorder &record, const Scalar *x, Scalar *y) const override { triangles_.apply(record, x, y); }
  double flops() const override { return triangles_.flops(); }

 private:
  std::optional<NodeBlocks> nodes_;
  TriangularSolve triangles_;
};

}  // namespace shellgraph
