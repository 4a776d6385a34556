#include "preconditioners/triangular_factors.hpp"

#include <algorithm>

namespace shellgraph {

std::vector<Index> levels_of_rows(Index size, CsrPattern pattern) {
  std::vector<Index> levels(size);
  for (Index row = 0; row < size; ++row) {
    Index level = 0;
    for (Index at = pattern.starts[row]; at < pattern.starts[row + 1]; ++at) {
      if (pattern.columns[at] < row) level = std::max(level, levels[pattern.columns[at]] + 1);
    }
    levels[row] = level;
  }
  return levels;
}

Index count_levels(const std::vector<Index> &levels) {
  return levels.empty() ? 0 : 1 + *std::max_element(levels.begin(), levels.end());
}

std::vector<Index> sorted_by(const std::vector<Index> &keys, Index key_count) {
  std::vector<Index> next(static_cast<std::size_t>(key_count) + 1), order(keys.size());
  for (const Index key : keys) ++next[key + 1];
  std::partial_sum(next.begin(), next.end(), next.begin());
  for (Index k = 0; k < static_cast<Index>(keys.size()); ++k) order[next[keys[k]]++] = k;
  return order;
}

}  // namespace shellgraph
