// Patterns that are made from one or two others, on one rank. Each entry remembers where it came from, so that new
// values take only one gather.
#pragma once

#include "kernels/pattern.hpp"

namespace shellgraph {

struct Rearranged {
  static constexpr Index nowhere = INT32_MIN;  // The source of a zero.

  // All arrays are in the device's memory.
  void gather(const Device &device, const Scalar *first, const Scalar *second, Scalar *to) const;
  Buffer<Scalar> values(const DevicePtr &device, const Scalar *first, const Scalar *second = nullptr) const;

  DevicePattern pattern;
  Buffer<Index> sources;  // A place among the first values, or the complement of one among the second.
};

// Its columns ascend in each row.
Rearranged transposed(const DevicePtr &device, const DevicePattern &pattern, Index columns);

Rearranged selected_rows(const DevicePtr &device, const DevicePattern &pattern, const std::vector<Index> &rows);

// `is_kept` has a flag for each entry, in the device's memory.
Rearranged selected_entries(const DevicePtr &device, const DevicePattern &pattern, const std::uint8_t *is_kept);

// The second pattern's entries follow the first's in each row, once they have been shifted.
struct SecondPart {
  DevicePattern pattern;
  Index row_shift = 0, column_shift = 0;
  const Index *sources = nullptr;  // In the device's memory. Null if the values are in the pattern's order.
};
// Rows of the first pattern beyond `rows` are left out.
Rearranged joined(const DevicePtr &device, Index rows, const DevicePattern &first, const SecondPart &second);

// Puts the second pattern's entries before or after the first's in each row, so that the columns ascend. Its columns
// are translated by `columns`, and must then lie outside the range that the first's have in that row.
Rearranged merged(const DevicePtr &device, const DevicePattern &first, const DevicePattern &second,
                  const std::vector<Index> &columns);

// Finds the entries of `wanted` in `pattern`, whose columns must ascend. The result has only sources. `columns`
// translates wanted columns, unless it is empty.
Rearranged found_in(const DevicePtr &device, const DevicePattern &pattern, const DevicePattern &wanted,
                    const std::vector<Index> &columns);

// Numbers the columns from `first` on anew, without those that no entry has. Gives the old numbers, less `first`.
std::vector<Index> drop_unused_columns(const DevicePtr &device, DevicePattern &pattern, Index first, Index count);

// These wait for the device.
Index longest_row(const DevicePtr &device, const DevicePattern &pattern);
bool has_ascending_columns(const DevicePtr &device, const DevicePattern &pattern);

}  // namespace shellgraph
