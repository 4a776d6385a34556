#include "preconditioners/sor.hpp"

#include <algorithm>

#include "comm/together.hpp"

namespace shellgraph {
namespace {

// Gauss-Jordan elimination with row exchanges. Both matrices are stored by rows, and the first is used up.
bool invert(Index size, Scalar *matrix, Scalar *inverse) {
  for (Index at = 0; at < size * size; ++at) inverse[at] = Real(at / size == at % size ? 1 : 0);
  for (Index k = 0; k < size; ++k) {
    Index best = k;
    for (Index row = k + 1; row < size; ++row) {
      if (magnitude(matrix[row * size + k]) > magnitude(matrix[best * size + k])) best = row;
    }
    const Scalar pivot = matrix[best * size + k];
    if (magnitude(pivot) == 0) return false;
    for (Scalar *side : {inverse, matrix}) {
      if (best != k) std::swap_ranges(side + k * size, side + (k + 1) * size, side + best * size);
      for (Index column = 0; column < size; ++column) side[k * size + column] = side[k * size + column] / pivot;
    }
    for (Index row = 0; row < size; ++row) {
      const Scalar multiplier = matrix[row * size + k];
      for (Index column = 0; column < size && row != k; ++column) {
        matrix[row * size + column] -= multiplier * matrix[k * size + column];
        inverse[row * size + column] -= multiplier * inverse[k * size + column];
      }
    }
  }
  return true;
}

// The entries before or after the diagonal blocks. It is empty if the sweep does not use it.
Triangle triangle_of(CsrPattern pattern, const std::vector<Index> &block_starts, Direction direction, bool is_used) {
  return {block_starts.back(), [&](const auto &add) {
            for (std::size_t block = 0; is_used && block + 1 < block_starts.size(); ++block) {
              const Index first = block_starts[block], end = block_starts[block + 1];
              for (Index row = first; row < end; ++row) {
                for (Index at = pattern.starts[row]; at < pattern.starts[row + 1]; ++at) {
                  const Index column = pattern.columns[at];
                  if (direction == Direction::forward ? column < first : column >= end) add(row, column, at);
                }
              }
            }
          }};
}

}  // namespace

SorSweep::SorSweep(const CommunicatorPtr &ranks, CsrPattern pattern, std::vector<Index> block_starts, Kind kind)
    : Operator(block_starts.back(), block_starts.back()), kind_(kind), block_starts_(std::move(block_starts)) {
  std::vector<Index> starts{0};
  std::vector<Index> columns;
  together(ranks->comm(), [&] {
    if (rows() == 0) return;
    row_starts_.assign(pattern.starts, pattern.starts + rows() + 1);
    for (std::size_t block = 0; block + 1 < block_starts_.size(); ++block) {
      const Index first = block_starts_[block], end = block_starts_[block + 1];
      const Index *row = pattern.columns + row_starts_[first], *row_end = pattern.columns + row_starts_[first + 1];
      const Index *from = std::lower_bound(row, row_end, first);
      block_offsets_.push_back(
          std::lower_bound(row, row_end, end) - from == end - first ? static_cast<Index>(from - row) : -1);
      for (Index i = first; i < end; ++i) {
        for (Index j = first; j < end; ++j) columns.push_back(j);
        starts.push_back(static_cast<Index>(columns.size()));
      }
    }
    triangles_ = std::make_unique<TriangularSolve>(
        ranks->device(),
        TriangularFactors{triangle_of(pattern, block_starts_, Direction::forward, kind != Kind::backward),
                          triangle_of(pattern, block_starts_, Direction::backward, kind != Kind::forward),
                          {},
                          {}});
  });
  inverse_blocks_ =
      std::make_unique<SparseOperator>(ranks, SparsePattern{rows(), rows(), {starts.data(), columns.data()}, {}, {}});
}

bool SorSweep::set_values(const Scalar *values, Real omega) {
  if (rows() == 0) return true;
  std::vector<Scalar> scaled_rows(row_starts_.back());
  std::vector<Scalar> inverses;
  std::vector<Scalar> work;
  for (std::size_t block = 0; block < block_offsets_.size(); ++block) {
    const Index size = block_starts_[block + 1] - block_starts_[block], offset = block_offsets_[block];
    const Index *starts = row_starts_.data() + block_starts_[block];
    if (offset < 0) return false;
    work.clear();
    for (Index i = 0; i < size; ++i)
      work.insert(work.end(), values + starts[i] + offset, values + starts[i] + offset + size);
    inverses.resize(inverses.size() + work.size());
    Scalar *inverse = inverses.data() + inverses.size() - work.size();
    if (!invert(size, work.data(), inverse)) return false;
    for (Index at = 0; at < size * size; ++at) {
      const Index i = at / size, j = at % size;
      const Scalar weight = omega * inverse[at];
      for (Index k = 0; k < starts[1] - starts[0]; ++k) scaled_rows[starts[i] + k] += weight * values[starts[j] + k];
      inverse[at] = kind_ == Kind::symmetric ? (2 - omega) * weight : weight;
    }
  }
  inverse_blocks_->upload_values(inverses.data(), nullptr);
  triangles_->set_values(scaled_rows.data());
  return true;
}

void SorSweep::record_steps(Recorder &record, const Scalar *x, Scalar *y) const {
  if (rows() == 0) return;
  auto *scaled = record.allocate<Scalar>(rows());
  inverse_blocks_->apply(record, x, scaled);
  triangles_->apply(record, scaled, y);
}

}  // namespace shellgraph
