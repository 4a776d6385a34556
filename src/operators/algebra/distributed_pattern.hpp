#pragma once

#include "comm/lists.hpp"
#include "kernels/pattern.hpp"

namespace shellgraph {

// This rank's rows of a matrix. Its columns are numbered locally: first those that it owns, and then the ghosts.
struct DistributedPattern {
  DevicePattern local;
  Index owned_columns = 0;
  GlobalIndices ghost_columns;  // In any order.

  Index rows() const { return local.rows(); }
  Index columns() const { return owned_columns + static_cast<Index>(ghost_columns.size()); }
  // `first` is the global number of the first owned column.
  std::int64_t global_column(Index column, std::int64_t first) const {
    return column < owned_columns ? first + column : ghost_columns[column - owned_columns];
  }
};

struct DistributedMatrix {
  DistributedPattern pattern;
  Buffer<Scalar> values;
};

}  // namespace shellgraph
