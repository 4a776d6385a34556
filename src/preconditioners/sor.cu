#include "preconditioners/sor.hpp"

#include <algorithm>

#include "preconditioners/small_blocks.hpp"
#include "runtime/error.hpp"

namespace shellgraph {
namespace {

// `first` and `end` count the pattern's rows.
RowGroup group_of(CsrPattern pattern, Index block_size, Index first, Index end, Index first_inverse) {
  const Index *row = pattern.columns + pattern.starts[first], *row_end = pattern.columns + pattern.starts[first + 1];
  const Index *from = std::lower_bound(row, row_end, first);
  const bool is_complete = std::lower_bound(from, row_end, end) - from == end - first;
  const Index length = pattern.length(first) * block_size;
  return {first * block_size,
          (end - first) * block_size,
          length,
          is_complete ? static_cast<Index>(from - row) * block_size : -1,
          pattern.starts[first] * block_size * block_size,
          block_size > 1 ? 1 : length,
          block_size,
          first_inverse};
}

SG_HD Index place_of(const RowGroup &group, Index row, Index entry) {
  return group.first_value + row * group.row_stride + entry * group.entry_stride;
}

// The values are E times the matrix's, in the same order, and then the blocks of E.
TriangularFactors factors_of(Index size, CsrPattern pattern, Index block_size, const std::vector<RowGroup> &groups,
                             SorSweep::Kind kind, Index matrix_values) {
  const auto triangle = [&](bool is_lower, bool is_used) {
    return [&, is_lower, is_used](const auto &add) {
      for (const RowGroup &group : groups) {
        if (!is_used || group.diagonal < 0) continue;
        const Index *columns = pattern.columns + pattern.starts[group.first_row / block_size];
        for (Index k = is_lower ? 0 : group.diagonal + group.rows; k < (is_lower ? group.diagonal : group.length);
             ++k) {
          const Index column = block_size == 1 ? columns[k] : columns[k / block_size] * block_size + k % block_size;
          for (Index i = 0; i < group.rows; ++i) add(group.first_row + i, column, place_of(group, i, k));
        }
      }
    };
  };
  const auto diagonal = [&](const auto &add) {
    for (const RowGroup &group : groups) {
      for (Index k = 0; k < group.rows * group.rows; ++k)
        add(group.first_row + k / group.rows, group.first_row + k % group.rows,
            matrix_values + group.first_inverse + k);
    }
  };
  TriangularFactors factors(size, triangle(true, kind != SorSweep::Kind::backward),
                            triangle(false, kind != SorSweep::Kind::forward), diagonal);
  factors.has_diagonal_first = kind != SorSweep::Kind::backward;
  return factors;
}

}  // namespace

SorSweep::SorSweep(const DevicePtr &device, Index size, CsrPattern pattern, Index block_size,
                   const std::vector<Index> &group_starts, Kind kind)
    : Operator(size, size), device_(device), kind_(kind), is_singular_(device, 1, Memory::mapped) {
  std::vector<RowGroup> groups(group_starts.empty() ? size / block_size : group_starts.size() - 1);
  matrix_values_ = pattern.entries(size / block_size) * block_size * block_size;
  for (Index k = 0; k < static_cast<Index>(groups.size()); ++k) {
    groups[k] = group_starts.empty() ? group_of(pattern, block_size, k, k + 1, inverse_values_)
                                     : group_of(pattern, 1, group_starts[k], group_starts[k + 1], inverse_values_);
    inverse_values_ += groups[k].rows * groups[k].rows;
    if (inverse_values_ > max_local_size - matrix_values_)
      throw Error(Error::Kind::unsupported, "The matrix has too many entries on one rank for 32-bit indices");
  }
  groups_ = Buffer<RowGroup>(device, groups);
  triangles_ =
      std::make_unique<TriangularSolve>(device, factors_of(size, pattern, block_size, groups, kind, matrix_values_));
}

bool SorSweep::set_values(const Scalar *values, Real omega, const Scalar *given_inverses) {
  const Buffer<Scalar> result(device_, matrix_values_ + inverse_values_), work(device_, inverse_values_);
  const RowGroup *groups = groups_.data();
  Scalar *scaled = result.data(), *inverses = scaled + matrix_values_, *blocks = work.data();
  const Real last_factor = kind_ == Kind::symmetric ? (2 - omega) * omega : omega;
  int *is_singular = is_singular_.data();
  *is_singular = 0;
  run_for_each(*device_, static_cast<Index>(groups_.size()), [=] SG_HD(Index number) {
    const RowGroup group = groups[number];
    Scalar *block = blocks + group.first_inverse, *inverse = inverses + group.first_inverse;
    for (Index k = 0; k < group.rows * group.rows && group.diagonal >= 0; ++k)
      block[k] = values[place_of(group, k / group.rows, group.diagonal + k % group.rows)];
    for (Index k = 0; k < group.rows * group.rows && given_inverses; ++k)
      inverse[k] = given_inverses[group.first_inverse + k % group.rows * group.rows + k / group.rows];
    if (!given_inverses && !invert_block(group.rows, block, inverse)) *is_singular = 1;
    for (Index i = 0; i < group.rows; ++i) {
      for (Index k = 0; k < group.length; ++k) {
        scaled[place_of(group, i, k)] = omega * strided_dot(group.rows, inverse + i * group.rows, 1,
                                                            values + place_of(group, 0, k), group.row_stride);
      }
    }
    for (Index k = 0; k < group.rows * group.rows; ++k) inverse[k] *= last_factor;
  });
  triangles_->set_values(scaled);
  device_->wait();
  return *is_singular == 0;
}

}  // namespace shellgraph
