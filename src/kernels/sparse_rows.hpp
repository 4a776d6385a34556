// A pattern in compressed rows, on the host, whose values are in some other array. An entry's source is its place
// there.
#pragma once

#include <numeric>
#include <vector>

#include "kernels/sliced/sliced_matrix.hpp"

namespace shellgraph {

struct SparseRows {
  SparseRows() = default;
  // `for_entries(add)` calls `add(row, column, source)` for each entry. It is called twice.
  template <class ForEntries>
  SparseRows(Index size, const ForEntries &for_entries) : starts(static_cast<std::size_t>(size) + 1) {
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
  Index length(Index row) const { return starts[row + 1] - starts[row]; }
  CsrPattern pattern() const { return {starts.data(), columns.data()}; }

  std::vector<Index> starts{0}, columns, sources;
};

}  // namespace shellgraph
