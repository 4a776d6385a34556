// The pattern of the factors (1 + L) D (1 + U) of a matrix, as a triangular solve needs it. The values are in one array
// of the caller's, whoever has computed them.
#pragma once

#include "kernels/sparse_rows.hpp"

namespace shellgraph {

struct TriangularFactors {
  // Each function lists entries, as for SparseRows. The last lists those of the inverse of D.
  template <class Lower, class Upper, class Diagonal>
  TriangularFactors(Index size, const Lower &for_lower, const Upper &for_upper, const Diagonal &for_diagonal)
      : lower(size, for_lower),
        reversed_upper(
            size,
            [&](const auto &add) {
              for_upper([&](Index row, Index column, Index source) { add(size - 1 - row, size - 1 - column, source); });
            }),
        inverse_diagonal(size, for_diagonal) {}

  SparseRows lower;
  SparseRows reversed_upper;                   // Numbered from the last unknown, which makes it a lower triangle too.
  SparseRows inverse_diagonal;                 // It may have small dense blocks.
  bool has_diagonal_first = false;             // For the product D (1 + L) (1 + U).
  std::vector<Index> row_order, column_order;  // The factors are those of A(row_order, column_order). Empty if natural.
};

// Gives each row its level: the length of the longest chain of rows that it must wait for in a solve with the pattern's
// lower triangle.
std::vector<Index> levels_of_rows(Index size, CsrPattern pattern);
Index count_levels(const std::vector<Index> &levels);

// The numbers below keys.size(), by ascending key and otherwise in order. The keys are below `key_count`.
std::vector<Index> sorted_by(const std::vector<Index> &keys, Index key_count);

}  // namespace shellgraph
