#include <algorithm>
#include <unordered_map>
#include <vector>

#include "kernels/launch.hpp"
#include "kernels/sliced_matrix.hpp"
#include "runtime/error.hpp"
#include "runtime/hash.hpp"

namespace shellgraph {
namespace {

struct Pattern {
  Index rows;
  Index owned_columns;
  CsrPattern owned;
  CsrPattern ghost;

  Index length(Index row) const { return owned.length(row) + ghost.length(row); }

  Index longest(Index first, Index count) const {
    Index most = 0;
    for (Index row = first; row < std::min(first + count, rows); ++row) most = std::max(most, length(row));
    return most;
  }

  // A small matrix is bound by the latency of its longest lane, so its rows are spread over more lanes.
  Index entries_per_lane(const Device &device) const {
    const auto entries = static_cast<std::size_t>(owned.entries(rows)) + ghost.entries(rows);
    const std::size_t threads = std::size_t{1024} * device.multiprocessors();
    return static_cast<Index>(std::clamp<std::size_t>(entries / threads, 8, 64));
  }

  Slice slice_at(Index first_row, Index entries_per_lane) const {
    unsigned log_lanes = 0;
    const auto width = [&] { return divide_up(longest(first_row, warp_size >> log_lanes), 1 << log_lanes); };
    while ((1 << log_lanes) < warp_size && width() > entries_per_lane) ++log_lanes;
    Slice slice{0, 0, first_row, 0, 0};
    slice.width = width();
    slice.log_lanes = log_lanes;
    return slice;
  }

  // Says whether the slice has ghost columns.
  bool write_offsets(const Slice &slice, std::vector<Index> &offsets) const {
    offsets.assign(std::size_t{slice.width} * warp_size, no_entry);
    const Index lanes = 1 << slice.log_lanes;
    bool has_ghosts = false;
    for (Index r = 0; r < warp_size / lanes && slice.first_row + r < rows; ++r) {
      const Index row = slice.first_row + r;
      const Index owned_length = owned.length(row);
      const Index row_length = length(row);
      has_ghosts |= row_length > owned_length;
      for (Index k = 0; k < row_length; ++k) {
        const Index column = k < owned_length ? owned.columns[owned.starts[row] + k]
                                              : owned_columns + ghost.columns[ghost.starts[row] + k - owned_length];
        offsets[static_cast<std::size_t>(k >> slice.log_lanes) * warp_size + r * lanes + (k & (lanes - 1))] =
            column - row;
      }
    }
    return has_ghosts;
  }
};

class SharedOffsets {
 public:
  // Where the offsets are stored, in units of 32 entries.
  std::uint32_t store(const std::vector<Index> &offsets) {
    const auto end = static_cast<std::uint32_t>(all_.size() / warp_size);
    const auto [place, is_new] =
        known_.try_emplace(Hash().add_bytes(offsets.data(), offsets.size() * sizeof(Index)).value(), end);
    const std::size_t start = std::size_t{place->second} * warp_size;
    if (!is_new && start + offsets.size() <= all_.size() &&
        std::equal(offsets.begin(), offsets.end(), all_.data() + start)) {
      return place->second;
    }
    all_.insert(all_.end(), offsets.begin(), offsets.end());
    return end;
  }

  const std::vector<Index> &all() const { return all_; }

 private:
  std::vector<Index> all_;
  std::unordered_map<std::uint64_t, std::uint32_t> known_;
};

Buffer<Index> upload_starts(const DevicePtr &device, Index rows, CsrPattern pattern) {
  if (!pattern.starts) return {};
  Buffer<Index> starts(device, static_cast<std::size_t>(rows) + 1);
  starts.upload(pattern.starts);
  return starts;
}

}  // namespace

SlicedMatrix::SlicedMatrix(const DevicePtr &device, Index rows, Index owned_columns, CsrPattern owned, CsrPattern ghost)
    : device_(device),
      rows_(rows),
      owned_columns_(owned_columns),
      owned_starts_(upload_starts(device, rows, owned)),
      ghost_starts_(upload_starts(device, rows, ghost)) {
  const Pattern pattern{rows, owned_columns, owned, ghost};
  const Index entries_per_lane = pattern.entries_per_lane(*device);
  std::vector<Slice> interior;
  std::vector<Slice> boundary;
  std::vector<Index> offsets;
  SharedOffsets shared;
  std::size_t total_width = 0;
  for (Index row = 0; row < rows;) {
    Slice slice = pattern.slice_at(row, entries_per_lane);
    const bool has_ghosts = pattern.write_offsets(slice, offsets);
    slice.first_value = static_cast<std::uint32_t>(total_width);
    slice.first_offset = shared.store(offsets);
    (has_ghosts ? boundary : interior).push_back(slice);
    total_width += slice.width;
    row += warp_size >> slice.log_lanes;
  }
  if (interior.size() + boundary.size() > max_local_size / warp_size || total_width > UINT32_MAX) {
    throw Error(Error::Kind::unsupported, "The matrix has too many entries on one rank for 32-bit indices");
  }
  interior_slices_ = static_cast<Index>(interior.size());
  interior.insert(interior.end(), boundary.begin(), boundary.end());
  slices_ = Buffer<Slice>(device, interior);
  offsets_ = Buffer<Index>(device, shared.all());
  values_ = Buffer<Scalar>(device, total_width * warp_size);
}

void SlicedMatrix::set_values(const Scalar *owned, const Scalar *ghost) {
  const SlicedView matrix = all();
  const Index *owned_starts = owned_starts_.data();
  const Index *ghost_starts = ghost_starts_.data();
  Scalar *values = values_.data();
  run_for_each(*device_, matrix.slice_count * warp_size, [=] SG_HD(Index thread) {
    const Slice slice = matrix.slices[thread / warp_size];
    const Index lane = thread % warp_size;
    const Index lanes = 1 << slice.log_lanes;
    const Index row = slice.first_row + lane / lanes;
    if (row >= matrix.rows) return;
    const Index owned_start = owned_starts ? owned_starts[row] : 0;
    const Index ghost_start = ghost_starts ? ghost_starts[row] : 0;
    const Index owned_length = owned_starts ? owned_starts[row + 1] - owned_start : 0;
    const Index length = owned_length + (ghost_starts ? ghost_starts[row + 1] - ghost_start : 0);
    Scalar *to = values + std::size_t{slice.first_value} * warp_size + lane;
    for (Index k = lane % lanes; k < length; k += lanes, to += warp_size) {
      *to = k < owned_length ? owned[owned_start + k] : ghost[ghost_start + k - owned_length];
    }
  });
}

}  // namespace shellgraph
