#include "operators/sparse/long_rows.hpp"

#include <numeric>

#include "operators/algebra/rearranged.hpp"
#include "operators/chain.hpp"

namespace shellgraph {
namespace {

constexpr Index piece_length = 512;

// One warp would spend more time on a row above this length than the whole GPU spends on all other rows.
Index longest_whole_row(const DevicePattern &owned, const DevicePattern &ghost) {
  return larger(8 * piece_length, owned.entries() / 300 + ghost.entries() / 300);
}

// The same entries in other rows.
DevicePattern with_starts(const DevicePtr &device, const DevicePattern &pattern, const std::vector<Index> &starts) {
  Buffer<Index> columns(device, pattern.entries());
  device->start_copy(columns.data(), pattern.view().columns, columns.size() * sizeof(Index), device->stream());
  return {Buffer<Index>(device, starts), std::move(columns)};
}

struct Pieces {
  Pieces(const DevicePattern &owned_pattern, const DevicePattern &ghost_pattern) {
    const Index limit = longest_whole_row(owned_pattern, ghost_pattern);
    const std::vector<Index> all_owned = owned_pattern.starts()->download();
    const std::vector<Index> all_ghost =
        ghost_pattern.entries() > 0 ? ghost_pattern.starts()->download() : std::vector<Index>(all_owned.size());
    for (Index row = 0; row < owned_pattern.rows(); ++row) {
      Index owned = all_owned[row + 1] - all_owned[row];
      Index ghost = all_ghost[row + 1] - all_ghost[row];
      const Index most = owned > limit - ghost ? piece_length : limit;
      do {
        owned_starts.push_back(owned_starts.back() + smaller(owned, most));
        ghost_starts.push_back(ghost_starts.back() + smaller(ghost, most));
        owned -= smaller(owned, most);
        ghost -= smaller(ghost, most);
      } while (owned > 0 || ghost > 0);
      first_of_row.push_back(static_cast<Index>(owned_starts.size()) - 1);
    }
    numbers.resize(first_of_row.back());
    std::iota(numbers.begin(), numbers.end(), 0);
  }

  std::vector<Index> owned_starts{0}, ghost_starts{0}, first_of_row{0}, numbers;
};

}  // namespace

SplitOperator make_sparse_operator(const CommunicatorPtr &ranks, const DistributedPattern &pattern,
                                   const DevicePattern &ghost) {
  const DevicePtr &device = ranks->device();
  const Index limit = longest_whole_row(pattern.local, ghost);
  const bool has_long_rows =
      pattern.columns() > limit && longest_row(device, pattern.local) > limit - longest_row(device, ghost);
  if (!on_any_rank(ranks->comm(), has_long_rows)) {
    const auto plain = std::make_shared<SparseOperator>(ranks, pattern, ghost);
    return {plain, plain};
  }
  const Pieces pieces(pattern.local, ghost);
  const Index count = pieces.first_of_row.back();
  DistributedPattern split = pattern;
  split.local = with_starts(device, pattern.local, pieces.owned_starts);
  const auto first = std::make_shared<SparseOperator>(ranks, split, with_starts(device, ghost, pieces.ghost_starts));
  const auto sums = std::make_shared<SparseOperator>(
      ranks, SparsePattern{pattern.rows(), count, {pieces.first_of_row.data(), pieces.numbers.data()}, {}, {}});
  sums->upload_values(std::vector<Scalar>(count, Scalar(1)).data(), nullptr);
  return {first, std::make_shared<ChainOperator>(first, sums)};
}

}  // namespace shellgraph
