#include "preconditioners/triangular_factors.hpp"

#include <algorithm>

namespace shellgraph {

Triangle Triangle::transposed() const {
  Triangle transpose(size(), [&](const auto &add) {
    for (Index row = 0; row < size(); ++row) {
      for (Index at = starts[row]; at < starts[row + 1]; ++at) add(columns[at], row, sources[at]);
    }
  });
  transpose.inverse_diagonal_sources = inverse_diagonal_sources;
  return transpose;
}

std::vector<Index> levels_of_rows(Index size, CsrPattern pattern, Direction direction) {
  const bool is_forward = direction == Direction::forward;
  std::vector<Index> levels(size);
  for (Index k = 0; k < size; ++k) {
    const Index row = is_forward ? k : size - 1 - k;
    for (Index at = pattern.starts[row]; at < pattern.starts[row + 1]; ++at) {
      const Index column = pattern.columns[at];
      if (is_forward ? column < row : column > row) levels[row] = std::max(levels[row], levels[column] + 1);
    }
  }
  return levels;
}

}  // namespace shellgraph
