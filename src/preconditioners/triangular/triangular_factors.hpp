// The pattern of the factors (1 + L) D (1 + U) of a matrix, in the device's memory, as a triangular solve needs it. The
// values are in one array of the caller's, whoever has computed them.
#pragma once

#include "kernels/pattern.hpp"

namespace shellgraph {

// Compressed rows whose values are in some other array. An entry's source is its place there.
struct SourcedRows {
  DevicePattern pattern;
  Buffer<Index> sources;
};

// Sources that stand for constants.
constexpr Index zero_source = -1, minus_one_source = -2;

constexpr Index widest_node = 8;

// The columns ascend in each row.
struct TriangularFactors {
  SourcedRows lower;
  SourcedRows reversed_upper;       // Numbered from the last unknown, which makes it a lower triangle too.
  SourcedRows inverse_diagonal;     // It may have small dense blocks.
  bool has_diagonal_first = false;  // For the product D (1 + L) (1 + U).
  Index node_width = 0;  // Unless it is zero, those blocks have this size, and hold factors in place of an inverse.
  Buffer<Index> row_order, column_order;  // The factors are those of A(row_order, column_order). Empty if natural.
};

// Element k of an order, which is null if it is the natural one.
SG_HD inline Index ordered(const Index *order, Index k) { return order ? order[k] : k; }

}  // namespace shellgraph
