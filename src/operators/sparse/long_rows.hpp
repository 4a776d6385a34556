// One warp computes a row, so a few very long ones, as in a bordered matrix, would keep all others waiting. Such a
// matrix is applied as two: one whose rows are short pieces of its rows, and one of ones that adds the pieces up.
#pragma once

#include "operators/sparse/sparse.hpp"

namespace shellgraph {

struct SplitOperator {
  std::shared_ptr<SparseOperator> pieces;  // Takes the values of the whole matrix, in the same order.
  OperatorPtr whole;
};

// Collective. Splits the rows if any rank has long ones.
SplitOperator make_sparse_operator(const CommunicatorPtr &ranks, const DistributedPattern &pattern,
                                   const DevicePattern &ghost = {});

}  // namespace shellgraph
