// A sliced matrix as kernels see it. sliced_matrix.hpp describes the layout.
#pragma once

#include "runtime/types.hpp"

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

// A scalar in single precision.
struct alignas(sizeof(float) * reals_per_scalar) NarrowScalar {
  float parts[reals_per_scalar];

  SG_HD static NarrowScalar of(Scalar value) {
    NarrowScalar narrow{};
    narrow.parts[reals_per_scalar - 1] = static_cast<float>(imaginary_part(value));
    narrow.parts[0] = static_cast<float>(real_part(value));
    return narrow;
  }

  SG_HD Scalar widened() const {
#ifdef PETSC_USE_COMPLEX
    return {parts[0], parts[1]};
#else
    return parts[0];
#endif
  }
};

// Copies of the values that take fewer bytes to read. See compact_values.hpp.
struct CompactView {
  enum Form : int { half = 1, narrow = 2 };

  int forms = 0;                  // Those that exist.
  const int *flaws = nullptr;     // Those that the current values do not allow.
  const Index *places = nullptr;  // For each offset: where its value is in the upper half, counted from the row.
  const Scalar *upper = nullptr;
  const NarrowScalar *narrow_values = nullptr, *narrow_upper = nullptr;

  SG_HD int usable_forms() const { return forms == 0 ? 0 : forms & ~*flaws; }
};

struct SlicedView {
  const Slice *slices;
  Index slice_count;
  Index rows;
  Index owned_columns;
  const Scalar *values;
  const Index *offsets;
  CompactView compact;
  // Whether the values, or their upper half, should leave the cache first, so that it keeps the vectors.
  bool is_passing = false, is_half_passing = false;

  // An entry's value, from its places in the arrays of values and of offsets.
  SG_HD Scalar value_in(int forms, Index row, std::size_t value_place, std::size_t offset_place) const {
    const bool is_half = (forms & CompactView::half) != 0;
    const Index place = is_half ? compact.places[offset_place] : 0;
    if (place == no_entry) return 0;
    const std::size_t at = is_half ? static_cast<std::size_t>(row + place) : value_place;
    if ((forms & CompactView::narrow) != 0)
      return (is_half ? compact.narrow_upper : compact.narrow_values)[at].widened();
    return (is_half ? compact.upper : values)[at];
  }
};

}  // namespace shellgraph
