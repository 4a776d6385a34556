#include <algorithm>
#include <cfloat>
#include <map>

#include "kernels/arrays.hpp"
#include "kernels/atomics.hpp"
#include "kernels/launch.hpp"
#include "kernels/sliced/compact_values.hpp"
#include "runtime/error.hpp"

namespace shellgraph {
namespace {

// A smaller matrix stays in the cache anyway.
constexpr Index fewest_rows_for_half = 100'000;
constexpr std::size_t fewest_entries_for_half = 3'000'000;

template <class T>
std::vector<T> download(const Device &device, const T *array, std::size_t size) {
  std::vector<T> values(size);
  device.copy(values.data(), array, size * sizeof(T));
  return values;
}

// Entries that are far below the rest may vanish. A matrix that is tiny as a whole is found by its diagonal.
SG_HD bool fits_single_precision(Scalar value, bool is_on_diagonal) {
  const double size = magnitude(value);
  return size <= FLT_MAX && (!is_on_diagonal || size == 0 || size >= FLT_MIN / FLT_EPSILON);
}

// Calls `each(row, place of the value, place of the offset)` for one lane's entries, padding included.
template <class Each>
SG_HD void for_entries_of_lane(const SlicedView &matrix, Index thread, const Each &each) {
  const Slice slice = matrix.slices[thread / warp_size];
  const Index lane = thread % warp_size, row = slice.first_row + (lane >> slice.log_lanes);
  for (std::size_t step = 0; row < matrix.rows && step < slice.width; ++step)
    each(row, (slice.first_value + step) * warp_size + lane, (slice.first_offset + step) * warp_size + lane);
}

SG_HD void note_flaw(int *flaws, CompactView::Form form) {
  if ((*flaws & form) == 0) atomic_or(*flaws, +form);
}

}  // namespace

void CompactValues::follow(const SlicedView &matrix, Index interior_slices, std::size_t stored_offsets) {
  const bool is_first = !std::exchange(has_had_values_, true);
  try {
    if (is_first) try_half(matrix, interior_slices, stored_offsets);
  } catch (const Error &error) {  // The product can do without the half.
    if (error.kind() != Error::Kind::memory) throw;
    places_ = {};
  }
  copy_values(matrix, interior_slices);
  // A matrix that starts asymmetric is likely to stay so.
  if (!is_first || upper_.size() == 0 || (read_one(*device_, flaws_.data()) & CompactView::half) == 0) return;
  upper_ = {};
  narrow_upper_ = {};
  places_ = {};
}

void CompactValues::try_half(const SlicedView &matrix, Index interior_slices, std::size_t stored_offsets) {
  const bool shares_offsets = stored_offsets < static_cast<std::size_t>(matrix.rows);
  if (matrix.rows != matrix.owned_columns || matrix.rows < fewest_rows_for_half || !shares_offsets) return;
  const std::vector<Index> offsets = download(*device_, matrix.offsets, stored_offsets);
  std::vector<bool> is_seen(stored_offsets / warp_size + 1);
  std::map<Index, Index> diagonals;  // The start of each in the upper half, by its distance from the main one.
  std::size_t entries = 0;
  for (const Slice &slice : download(*device_, matrix.slices, interior_slices)) {
    entries += std::size_t{slice.width} * warp_size;
    if (is_seen[slice.first_offset]) continue;
    is_seen[slice.first_offset] = slice.width > 0;
    const Index *first = offsets.data() + std::size_t{slice.first_offset} * warp_size;
    for (const Index *offset = first; offset < first + slice.width * warp_size; ++offset) {
      if (*offset != no_entry) diagonals.emplace(std::abs(*offset), 0);
    }
  }
  const auto length = divide_up<std::size_t>(matrix.rows, warp_size) * warp_size, size = diagonals.size() * length;
  if (entries < fewest_entries_for_half || 3 * size > 2 * entries || size > max_local_size) return;
  std::size_t start = 0;
  for (auto &diagonal : diagonals) diagonal.second = static_cast<Index>(std::exchange(start, start + length));
  std::vector<Index> places(offsets.size(), no_entry);
  for (std::size_t k = 0; k < offsets.size(); ++k) {
    const auto diagonal = offsets[k] == no_entry ? diagonals.end() : diagonals.find(std::abs(offsets[k]));
    if (diagonal != diagonals.end()) places[k] = diagonal->second + std::min(offsets[k], 0);
  }
  if (!flaws_.data()) flaws_ = Buffer<int>(device_, 2);
  places_ = Buffer<Index>(device_, places);
  upper_ = Buffer<Scalar>(device_, size);
}

void CompactValues::add_narrow(const SlicedView &matrix, Index interior_slices, std::size_t stored_values) {
  if (narrow_values_.size() == stored_values) return;
  if (!flaws_.data()) flaws_ = Buffer<int>(device_, 2);
  narrow_upper_ = Buffer<NarrowScalar>(device_, upper_.size());
  narrow_values_ = Buffer<NarrowScalar>(device_, stored_values);
  copy_values(matrix, interior_slices);
}

CompactView CompactValues::view(bool is_interior, bool is_narrow) const {
  const bool has_narrow = is_narrow && narrow_values_.size() > 0;
  const bool has_half = is_interior && (has_narrow ? narrow_upper_.size() : upper_.size()) > 0;
  const int forms = (has_half ? CompactView::half : 0) | (has_narrow ? CompactView::narrow : 0);
  return {forms, flaws_.data(), places_.data(), upper_.data(), narrow_values_.data(), narrow_upper_.data()};
}

void CompactValues::copy_values(SlicedView matrix, Index interior_slices) const {
  int *published_flaws = flaws_.data(), *flaws = published_flaws ? published_flaws + 1 : nullptr;
  const Index *places = places_.data();
  Scalar *upper = upper_.data();
  NarrowScalar *narrow_values = narrow_values_.data(), *narrow_upper = narrow_upper_.data();
  if (!upper && !narrow_values) return;
  run_for_each(*device_, matrix.slice_count * warp_size, [=] SG_HD(Index thread) {
    for_entries_of_lane(matrix, thread, [&](Index row, std::size_t at, std::size_t pattern_at) {
      const Index offset = matrix.offsets[pattern_at];
      const bool is_upper = upper && offset >= 0 && row + offset < matrix.rows && places[pattern_at] != no_entry;
      if (!is_upper && !narrow_values) return;
      const Scalar value = matrix.values[at];
      if (is_upper) upper[row + places[pattern_at]] = value;
      if (!narrow_values) return;
      const bool fits = fits_single_precision(value, offset == 0);
      if (!fits) note_flaw(flaws, CompactView::narrow);
      narrow_values[at] = NarrowScalar::of(fits ? value : Scalar(0));
      if (is_upper && narrow_upper) narrow_upper[row + places[pattern_at]] = narrow_values[at];
    });
  });
  run_for_each(*device_, upper ? interior_slices * warp_size : 0, [=] SG_HD(Index thread) {
    for_entries_of_lane(matrix, thread, [&](Index row, std::size_t at, std::size_t pattern_at) {
      const Index offset = matrix.offsets[pattern_at];
      if (offset < 0 && offset != no_entry && upper[row + places[pattern_at]] != matrix.values[at])
        note_flaw(flaws, CompactView::half);
    });
  });
  // A solve on another stream may be reading the same values, and must not see the flaws vanish for a moment.
  run_for_each(*device_, 1, [=] SG_HD(Index) {
    *published_flaws = *flaws;
    *flaws = 0;
  });
}

}  // namespace shellgraph
