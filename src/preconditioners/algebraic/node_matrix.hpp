// The couplings between the nodes of a system. A node is a block of rows.
#pragma once

#include "operators/algebra/distributed_pattern.hpp"

namespace shellgraph {

struct NodeMatrix {
  // The weight of a coupling is the sum of the magnitudes in its block. Without `values`, none are found.
  NodeMatrix(const DevicePtr &device, const DistributedPattern &matrix, const Scalar *values, Index block_size);

  DistributedPattern pattern;  // Its columns ascend in each row.
  Buffer<Scalar> weights;
  DevicePattern::Array node_of_column;
};

}  // namespace shellgraph
