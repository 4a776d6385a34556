#include "operators/incomplete_lu.hpp"

#include <algorithm>
#include <numeric>

namespace shellgraph {

std::vector<Index> levels_of_rows(Index size, CsrPattern pattern, bool lower) {
  std::vector<Index> levels(size);
  for (Index k = 0; k < size; ++k) {
    const Index row = lower ? k : size - 1 - k;
    for (Index at = pattern.starts[row]; at < pattern.starts[row + 1]; ++at) {
      const Index column = pattern.columns[at];
      if (lower ? column < row : column > row) levels[row] = std::max(levels[row], levels[column] + 1);
    }
  }
  return levels;
}

IncompleteLu::IncompleteLu(Index size, CsrPattern pattern, bool symmetric)
    : symmetric_(symmetric), starts_(static_cast<std::size_t>(size) + 1), diagonal_(size, -1) {
  // Rows are visited in order, so each row's columns come out ascending, mirrored ones first.
  const auto for_entries = [&](const auto &visit) {
    for (Index row = 0; row < size; ++row) {
      for (Index at = pattern.starts[row]; at < pattern.starts[row + 1]; ++at) {
        const Index column = pattern.columns[at];
        if (!symmetric || column >= row) visit(row, column, at);
        if (symmetric && column > row) visit(column, row, at);
      }
    }
  };
  for_entries([&](Index row, Index /*column*/, Index /*source*/) { ++starts_[row + 1]; });
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  columns_.resize(starts_.back());
  sources_.resize(starts_.back());
  values_.resize(starts_.back());
  std::vector<Index> next(starts_);
  for_entries([&](Index row, Index column, Index source) {
    if (row == column) diagonal_[row] = next[row];
    columns_[next[row]] = column;
    sources_[next[row]++] = source;
  });
  has_diagonal_ = std::find(diagonal_.begin(), diagonal_.end(), -1) == diagonal_.end();
}

bool IncompleteLu::factor(const Scalar *values, const PivotPolicy &policy) {
  if (!has_diagonal_) return false;
  needed_shift_ = false;
  Attempt attempt = eliminate(values, 0, policy);
  if (attempt != Attempt::needs_shift) return attempt == Attempt::done;
  needed_shift_ = true;

  if (policy.shift == PivotPolicy::Shift::nonzero) {
    for (Real shift = policy.amount; attempt == Attempt::needs_shift && shift > 0 && std::isfinite(shift); shift *= 2) {
      attempt = eliminate(values, shift, policy);
    }
    return attempt == Attempt::done;
  }

  // Bisect between no shift and one that makes the matrix diagonally dominant. ILU keeps bisecting after a success.
  constexpr int bisections = 5;
  const Real full_shift = shift_for_dominance(values, policy.threshold);
  Real too_small = 0;
  Real enough = 1;
  for (int k = 0; k < bisections; ++k) {
    const Real fraction = (too_small + enough) / 2;
    attempt = eliminate(values, fraction * full_shift, policy);
    if (attempt == Attempt::done && symmetric_) return true;
    (attempt == Attempt::done ? enough : too_small) = fraction;
  }
  return attempt == Attempt::done || eliminate(values, enough * full_shift, policy) == Attempt::done;
}

Real IncompleteLu::shift_for_dominance(const Scalar *values, Real threshold) const {
  Real shift = threshold;
  for (Index row = 0; row < size(); ++row) {
    Real deficit = 0;
    for (Index at = starts_[row]; at < starts_[row + 1]; ++at) {
      const Scalar value = values[sources_[at]];
      deficit += at == diagonal_[row] ? -real_part(value) : magnitude(value);
    }
    shift = std::max(shift, deficit);
  }
  return Real(1.1) * shift;
}

IncompleteLu::Attempt IncompleteLu::eliminate(const Scalar *values, Real shift, const PivotPolicy &policy) {
  std::vector<Index> place_of(size(), -1);
  for (Index row = 0; row < size(); ++row) {
    const Index first = starts_[row];
    const Index last = starts_[row + 1];
    for (Index at = first; at < last; ++at) {
      values_[at] = values[sources_[at]];
      place_of[columns_[at]] = at;
    }
    Scalar &pivot = values_[diagonal_[row]];
    pivot += shift;
    for (Index at = first; at < diagonal_[row]; ++at) {
      const Index above = columns_[at];
      const Scalar multiplier = values_[at] *= values_[diagonal_[above]];
      for (Index from = diagonal_[above] + 1; from < starts_[above + 1]; ++from) {
        if (const Index to = place_of[columns_[from]]; to >= first) values_[to] -= multiplier * values_[from];
      }
    }

    Real others = 0;
    for (Index at = symmetric_ ? diagonal_[row] : first; at < last; ++at) {
      others += at == diagonal_[row] ? 0 : magnitude(values_[at]);
    }
    using Shift = PivotPolicy::Shift;
    if (policy.shift == Shift::nonzero && magnitude(pivot) <= policy.threshold * others) return Attempt::needs_shift;
    if (policy.shift == Shift::positive_definite && real_part(pivot) <= policy.threshold * others) {
      return Attempt::needs_shift;
    }
    if (magnitude(pivot) <= policy.threshold && policy.shift == Shift::none) return Attempt::failed;
    if (magnitude(pivot) <= policy.threshold && policy.shift == Shift::in_place) {
      pivot += policy.amount;
      needed_shift_ = true;
    }
    pivot = Real(1) / pivot;
  }
  return Attempt::done;
}

}  // namespace shellgraph
