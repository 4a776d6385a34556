#include "preconditioners/triangular/sor.hpp"

#include "preconditioners/small_blocks.hpp"
#include "preconditioners/triangular/row_listing.hpp"
#include "runtime/error.hpp"

namespace shellgraph {
namespace {

// `first` and `end` count the pattern's rows.
SG_HD RowGroup group_of(CsrPattern pattern, Index block_size, Index first, Index end, Index first_inverse) {
  const Index row = pattern.starts[first], row_end = pattern.starts[first + 1];
  const Index from = first_not_below(pattern.columns, row, row_end, first);
  const bool is_complete = first_not_below(pattern.columns, from, row_end, end) - from == end - first;
  const Index length = pattern.length(first) * block_size;
  return {first * block_size,
          (end - first) * block_size,
          length,
          is_complete ? (from - row) * block_size : -1,
          pattern.starts[first] * block_size * block_size,
          block_size > 1 ? 1 : length,
          block_size,
          first_inverse};
}

SG_HD Index place_of(const RowGroup &group, Index row, Index entry) {
  return group.first_value + row * group.row_stride + entry * group.entry_stride;
}

// Fills the groups in, and gives the number of values in the blocks of E. Without `starts`, each row is a group.
Index find_groups(const DevicePtr &device, CsrPattern pattern, Index block_size, const Index *starts,
                  Buffer<RowGroup> &all_groups) {
  const auto count = static_cast<Index>(all_groups.size());
  Buffer<Index> areas(device, count + 1);
  Index *first_inverses = areas.data();
  RowGroup *groups = all_groups.data();
  run_for_each(*device, count, [=] SG_HD(Index k) {
    const Index rows = (ordered(starts, k + 1) - ordered(starts, k)) * block_size;
    first_inverses[k] = rows * rows;
  });
  const Index inverse_values = counts_to_starts(device, areas);
  run_for_each(*device, count, [=] SG_HD(Index k) {
    groups[k] = group_of(pattern, block_size, ordered(starts, k), ordered(starts, k + 1), first_inverses[k]);
  });
  return inverse_values;
}

// The values are E times the matrix's, in the same order, and then the blocks of E.
struct RelaxedRows {
  CsrPattern pattern;
  Index block_size;
  const RowGroup *groups;
  const Index *group_starts;
  Index group_count, matrix_values;
  SorSweep::Kind kind;

  SG_HD RowGroup group_with(Index row) const {
    return groups[group_starts ? first_not_below(group_starts, 0, group_count, row + 1) - 1 : row / block_size];
  }
  // If a group's block of D is incomplete, its rows have nothing but a block of E.
  SG_HD EntryRange range(Index row, RowPart part) const {
    const RowGroup group = group_with(row);
    const Index diagonal = larger(group.diagonal, 0);
    if (part == RowPart::diagonal) return {diagonal, diagonal + group.rows};
    if (group.diagonal < 0 || kind == (part == RowPart::lower ? SorSweep::Kind::backward : SorSweep::Kind::forward))
      return {0, 0};
    if (part == RowPart::lower) return {0, diagonal};
    return {diagonal + group.rows, group.length};
  }
  SG_HD SourcedEntry entry(Index row, Index k) const {
    const RowGroup group = group_with(row);
    const Index i = row - group.first_row, j = k - larger(group.diagonal, 0);
    if (j >= 0 && j < group.rows)
      return {group.first_row + j, matrix_values + group.first_inverse + i * group.rows + j};
    const Index block_column = pattern.columns[pattern.starts[group.first_row / block_size] + k / block_size];
    return {block_column * block_size + k % block_size, place_of(group, i, k)};
  }
};

}  // namespace

SorSweep::SorSweep(const DevicePtr &device, const DevicePattern &pattern, Index block_size,
                   const std::vector<Index> &group_starts, Kind kind)
    : Operator(pattern.rows() * block_size, pattern.rows() * block_size),
      device_(device),
      kind_(kind),
      matrix_values_(pattern.entries() * block_size * block_size),
      groups_(device, group_starts.empty() ? pattern.rows() : group_starts.size() - 1),
      is_singular_(device, 1, Memory::mapped) {
  const Buffer<Index> starts(device, group_starts);
  inverse_values_ = find_groups(device, pattern.view(), block_size, starts.data(), groups_);
  if (inverse_values_ > max_local_size - matrix_values_)
    throw Error(Error::Kind::unsupported, "The matrix has too many entries on one rank for 32-bit indices");
  TriangularFactors factors = listed_factors(device, rows(),
                                             RelaxedRows{pattern.view(), block_size, groups_.data(), starts.data(),
                                                         static_cast<Index>(groups_.size()), matrix_values_, kind});
  factors.has_diagonal_first = kind != Kind::backward;
  triangles_ = std::make_unique<TriangularSolve>(device, std::move(factors));
}

bool SorSweep::set_values(const Scalar *values, Real omega, const Scalar *given_inverses) {
  const Buffer<Scalar> room(device_, room_needed());
  *is_singular_.data() = 0;
  queue_values(values, omega, given_inverses, room.data());
  device_->wait();
  return *is_singular_.data() == 0;
}

std::function<void()> SorSweep::refresher(const Scalar *values, Real omega) {
  const auto room = std::make_shared<Buffer<Scalar>>(device_, room_needed());
  return [this, values, omega, room] { queue_values(values, omega, nullptr, room->data()); };
}

void SorSweep::queue_values(const Scalar *values, Real omega, const Scalar *given_inverses, Scalar *room) {
  const RowGroup *groups = groups_.data();
  Scalar *scaled = room, *inverses = scaled + matrix_values_, *blocks = inverses + inverse_values_;
  const Real last_factor = kind_ == Kind::symmetric ? (2 - omega) * omega : omega;
  int *is_singular = is_singular_.data();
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
}

}  // namespace shellgraph
