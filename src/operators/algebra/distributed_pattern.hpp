#pragma once

#include <unordered_map>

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

// Gives global columns their local numbers in a pattern, and makes a ghost of each new one.
class ColumnNumbering {
 public:
  ColumnNumbering(DistributedPattern &pattern, std::int64_t first_owned) : pattern_(pattern), first_(first_owned) {
    for (Index column = pattern.owned_columns; column < pattern.columns(); ++column)
      ghosts_.emplace(pattern.global_column(column, first_), column);
  }

  Index operator()(std::int64_t column) {
    if (column >= first_ && column < first_ + pattern_.owned_columns) return static_cast<Index>(column - first_);
    const auto [ghost, is_new] = ghosts_.try_emplace(column, pattern_.columns());
    if (is_new) pattern_.ghost_columns.push_back(column);
    return ghost->second;
  }

 private:
  DistributedPattern &pattern_;
  std::int64_t first_;
  std::unordered_map<std::int64_t, Index> ghosts_;
};

}  // namespace shellgraph
