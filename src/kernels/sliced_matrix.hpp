// One rank's rows of a sparse matrix, in the layout that the product reads.
//
// A slice is the work of one warp: 32 short rows, or fewer long ones with several lanes each. Its entries are
// interleaved, so that the warp's loads are contiguous. Columns are stored as offsets from the row, and slices with
// equal offsets share them: on a structured grid the few distinct patterns stay in cache, and only values are read.
#pragma once

#include "kernels/pattern.hpp"

namespace shellgraph {

struct alignas(16) Slice {
  std::uint32_t first_value;   // In units of 32 entries.
  std::uint32_t first_offset;  // Likewise.
  Index first_row;
  std::uint32_t width : 29;  // Entries a lane.
  std::uint32_t log_lanes : 3;
};

// Marks the padding of a row that is shorter than its slice.
constexpr Index no_entry = INT32_MIN;

struct SlicedView {
  const Slice *slices;
  Index slice_count;
  Index rows;
  Index owned_columns;
  const Scalar *values;
  const Index *offsets;
};

class SlicedMatrix {
 public:
  // Ghosts are the entries of x that other ranks own. The columns of `ghost` number them from 0. `owned` may refer to
  // them too, by numbers from `owned_columns` on.
  SlicedMatrix(const DevicePtr &device, Index owned_columns, bool has_ghosts, const DevicePattern &owned,
               const DevicePattern &ghost = {});

  // The values of the two patterns, in the device's memory.
  void set_values(const Scalar *owned, const Scalar *ghost);

  SlicedView all() const { return part(0, static_cast<Index>(slices_.size())); }
  // The slices without and with ghost columns.
  SlicedView interior() const { return part(0, interior_slices_); }
  SlicedView boundary() const { return part(interior_slices_, static_cast<Index>(slices_.size())); }

  std::size_t stored_offsets() const { return offsets_.size(); }

 private:
  SlicedView part(Index first, Index last) const {
    return {slices_.data() + first, last - first, rows_, owned_columns_, values_.data(), offsets_.data()};
  }

  DevicePtr device_;
  Index rows_;
  Index owned_columns_;
  Index interior_slices_ = 0;
  Buffer<Slice> slices_;
  Buffer<Scalar> values_;
  Buffer<Index> offsets_;
  DevicePattern::Array owned_starts_, ghost_starts_;
};

}  // namespace shellgraph
