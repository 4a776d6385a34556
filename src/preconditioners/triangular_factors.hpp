// The pattern of a factorization A(row_order, column_order) = L U, on the host, whoever has computed it.
#pragma once

#include <numeric>
#include <vector>

#include "kernels/sliced_matrix.hpp"

namespace shellgraph {

enum class Direction { forward, backward };

// One factor, by rows. Its values are in an array of the caller's, and the triangle says where each one is.
struct Triangle {
  // `for_entries(add)` calls `add(row, column, source)` for each entry off the diagonal. It is called twice. A row's
  // columns must come in ascending order.
  template <class ForEntries>
  Triangle(Index size, const ForEntries &for_entries) : starts(static_cast<std::size_t>(size) + 1) {
    for_entries([&](Index row, Index /*column*/, Index /*source*/) { ++starts[row + 1]; });
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    columns.resize(starts.back());
    sources.resize(starts.back());
    std::vector<Index> next(starts);
    for_entries([&](Index row, Index column, Index source) {
      columns[next[row]] = column;
      sources[next[row]++] = source;
    });
  }

  Index size() const { return static_cast<Index>(starts.size()) - 1; }
  CsrPattern pattern() const { return {starts.data(), columns.data()}; }
  Triangle transposed() const;

  std::vector<Index> starts, columns, sources;
  std::vector<Index> inverse_diagonal_sources;  // Empty for a diagonal of ones.
};

struct TriangularFactors {
  // The factors of the transposed matrix, with the same array of values.
  TriangularFactors transposed() const { return {upper.transposed(), lower.transposed(), column_order, row_order}; }

  Triangle lower, upper;
  std::vector<Index> row_order, column_order;  // Empty for the natural order.
};

// Gives each row its level: the length of the longest chain of rows that it must wait for in a triangular solve. A
// forward solve looks only at the pattern's lower triangle, and a backward solve at its upper one.
std::vector<Index> levels_of_rows(Index size, CsrPattern pattern, Direction direction);

}  // namespace shellgraph
