#include "preconditioners/incomplete_lu.hpp"

#include <algorithm>

namespace shellgraph {

IncompleteLu::IncompleteLu(Index size, CsrPattern pattern, Use use) : diagonal_(size, -1) {
  const bool mirrors = use == Use::upper_triangle_for_both;
  // The rows are visited in order, so each row's columns come out ascending, with the mirrored ones first.
  Triangle whole(size, [&](const auto &add) {
    for (Index row = 0; row < size; ++row) {
      for (Index at = pattern.starts[row]; at < pattern.starts[row + 1]; ++at) {
        const Index column = pattern.columns[at];
        if (!mirrors || column >= row) add(row, column, at);
        if (mirrors && column > row) add(column, row, at);
      }
    }
  });
  starts_ = std::move(whole.starts);
  columns_ = std::move(whole.columns);
  sources_ = std::move(whole.sources);
  values_.resize(columns_.size());
  for (Index row = 0; row < size; ++row) {
    for (Index at = starts_[row]; at < starts_[row + 1]; ++at) {
      if (columns_[at] == row) diagonal_[row] = at;
    }
  }
}

bool IncompleteLu::has_diagonal() const { return std::find(diagonal_.begin(), diagonal_.end(), -1) == diagonal_.end(); }

bool IncompleteLu::factor(const Scalar *values, Real tiny) {
  if (!has_diagonal()) return false;
  std::vector<Index> place_of_column(size(), -1);
  for (Index row = 0; row < size(); ++row) {
    const Index first = starts_[row];
    for (Index at = first; at < starts_[row + 1]; ++at) {
      values_[at] = values[sources_[at]];
      place_of_column[columns_[at]] = at;
    }
    for (Index at = first; at < diagonal_[row]; ++at) {
      const Index above = columns_[at];
      const Scalar multiplier = values_[at] *= values_[diagonal_[above]];
      for (Index from = diagonal_[above] + 1; from < starts_[above + 1]; ++from) {
        // A place before `first` is left over from an earlier row, so this row has no such entry.
        if (const Index to = place_of_column[columns_[from]]; to >= first) values_[to] -= multiplier * values_[from];
      }
    }
    Scalar &pivot = values_[diagonal_[row]];
    if (magnitude(pivot) <= tiny) return false;
    pivot = Real(1) / pivot;
  }
  return true;
}

TriangularFactors IncompleteLu::factors() const {
  const auto lower = [&](const auto &add) {
    for (Index row = 0; row < size(); ++row) {
      for (Index at = starts_[row]; at < diagonal_[row]; ++at) add(row, columns_[at], at);
    }
  };
  const auto upper = [&](const auto &add) {
    for (Index row = 0; row < size(); ++row) {
      for (Index at = diagonal_[row] + 1; at < starts_[row + 1]; ++at) add(row, columns_[at], at);
    }
  };
  TriangularFactors result{{size(), lower}, {size(), upper}, {}, {}};
  result.upper.inverse_diagonal_sources = diagonal_;
  return result;
}

}  // namespace shellgraph
