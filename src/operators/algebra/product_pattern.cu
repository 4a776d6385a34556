// Each row of the product collects its columns in a hash table of its own. The order in which they arrive varies, but
// the set does not, and it is sorted afterwards. On a GPU, the tables are in shared memory unless a row is too long for
// that.
#include <optional>

#include "kernels/arrays.hpp"
#include "kernels/atomics.hpp"
#include "kernels/for_entries.hpp"
#include "operators/algebra/local_product.hpp"

namespace shellgraph {
namespace {

SG_HD Index first_slot(Index key, Index slots) {
  return static_cast<Index>(std::uint64_t{static_cast<std::uint32_t>(key) * 0x9E3779B1U} * slots >> 32U);
}

// Rows are short, so each entry finds its place by counting those that come before it.
SG_HD Index count_below(const Index *columns, Index length, Index column) {
  Index count = 0;
  for (Index k = 0; k < length; ++k) count += columns[k] < column ? 1 : 0;
  return count;
}

struct ColumnTables {
  Buffer<Index> starts;
  Buffer<Index> slots;   // A column plus one, or zero.
  Buffer<Index> counts;  // Of each row's columns.
};

// Most terms of a row fall on the same few columns, so a table starts far smaller than their number. `growth` is by how
// many factors of 4 it has had to grow.
ColumnTables make_tables(const DevicePtr &device, const DevicePattern &left_pattern, CsrPattern right, Index columns,
                         const Index *growth) {
  const Index rows = left_pattern.rows();
  const CsrPattern left = left_pattern.view();
  ColumnTables tables{{device, std::size_t{1} + rows}, {}, {device, std::size_t{1} + rows}};
  Index *sizes = tables.starts.data();
  run_for_each(*device, rows, [=] SG_HD(Index row) {
    std::int64_t terms = 0, longest = 0;
    for (Index at = left.starts[row]; at < left.starts[row + 1]; ++at) {
      terms += right.length(left.columns[at]);
      longest = larger<std::int64_t>(longest, right.length(left.columns[at]));
    }
    const std::int64_t guess = (8 * longest + 32) << (2 * growth[row]);
    sizes[row] = static_cast<Index>(smaller<std::int64_t>(smaller(guess, terms), smaller(columns, INT32_MAX / 2) * 2));
  });
  tables.slots = Buffer<Index>(device, counts_to_starts(device, tables.starts));
  return tables;
}

// Says whether all tables were large enough. Those that were not are to grow.
bool fill_tables(const DevicePtr &device, const DevicePattern &left, CsrPattern right, ColumnTables &tables,
                 Index *growth) {
  const Index rows = left.rows();
  const Buffer<Index> overflows(device, rows + 1);
  const Index *starts = tables.starts.data(), *middles = left.view().columns;
  Index *slots = tables.slots.data(), *counts = tables.counts.data(), *is_full = overflows.data();
  run_for_entries(*device, left, [=] SG_HD(Index row, Index at) {
    Index *table = slots + starts[row];
    const Index size = starts[row + 1] - starts[row], middle = middles[at];
    Index added = 0;
    for (Index from = right.starts[middle]; from < right.starts[middle + 1] && !is_full[row]; ++from) {
      const Index key = right.columns[from] + 1;
      Index slot = first_slot(key, size);
      Index found = 0, tries = 0;
      for (; tries < size && (found = claim_if_zero(table[slot], key)) != 0 && found != key; ++tries)
        slot = slot + 1 < size ? slot + 1 : 0;
      if (found == 0) ++added;
      if (tries == size && claim_if_zero(is_full[row], 1) == 0) is_full[rows] = ++growth[row];
    }
    if (added > 0) atomic_add(counts[row], added);
  });
  return read_one(*device, is_full + rows) == 0;
}

DevicePattern sorted_contents(const DevicePtr &device, Index rows, ColumnTables tables) {
  const Index entries = counts_to_starts(device, tables.counts);
  const Buffer<Index> all_unsorted(device, entries), all_taken(device, rows);
  const Index *starts = tables.counts.data(), *slots = tables.slots.data();
  Index *unsorted = all_unsorted.data(), *taken = all_taken.data();
  run_for_entries(*device, tables.starts.data(), rows, static_cast<Index>(tables.slots.size()),
                  [=] SG_HD(Index row, Index slot) {
                    if (slots[slot] != 0) unsorted[starts[row] + atomic_add(taken[row], 1)] = slots[slot] - 1;
                  });
  tables.slots = {};
  Buffer<Index> all_columns(device, entries);
  Index *columns = all_columns.data();
  run_for_entries(*device, starts, rows, entries, [=] SG_HD(Index row, Index at) {
    columns[starts[row] + count_below(unsorted + starts[row], starts[row + 1] - starts[row], unsorted[at])] =
        unsorted[at];
  });
  return {std::move(tables.counts), std::move(all_columns)};
}

#ifdef __CUDACC__

constexpr int threads_for_short_rows = 128;

// Row k of the result has `counts[k]` columns, from `columns[k · capacity]` on.
struct ShortRows {
  Index rows;
  CsrPattern left, right;
  int lanes_a_right_row;
  Index *counts, *columns, *has_overflowed;
};

template <int capacity>
constexpr int lanes_a_short_row = smaller(capacity / 4, warp_size);

template <int capacity>
__global__ void __launch_bounds__(threads_for_short_rows) short_rows_kernel(Guard /*none*/, ShortRows p) {
  constexpr int lanes = lanes_a_short_row<capacity>, rows_a_block = threads_for_short_rows / lanes,
                slots = 2 * capacity;
  __shared__ Index tables[rows_a_block][slots], lists[rows_a_block][capacity], counts[rows_a_block];
  const int lane = static_cast<int>(threadIdx.x) % lanes, team = static_cast<int>(threadIdx.x) / lanes;
  const auto row = static_cast<Index>(blockIdx.x * rows_a_block + team);
  Index *table = tables[team], *list = lists[team];
  volatile Index &count = counts[team];
  for (int slot = lane; slot < slots; slot += lanes) table[slot] = 0;
  if (lane == 0) count = 0;
  __syncwarp();
  const bool has_row = row < p.rows && *p.has_overflowed == 0;
  const int across = smaller(p.lanes_a_right_row, lanes);
  const Index end = has_row ? p.left.starts[row + 1] : 0;
  for (Index at = has_row ? p.left.starts[row] + lane / across : 0; at < end; at += lanes / across) {
    const Index middle = p.left.columns[at], stop = p.right.starts[middle + 1];
    // Each lane adds at most one column past the capacity, so the table never fills.
    for (Index from = p.right.starts[middle] + lane % across; from < stop && count <= capacity; from += across) {
      const Index key = p.right.columns[from] + 1;
      Index slot = first_slot(key, slots), found = 0;
      while ((found = claim_if_zero(table[slot], key)) != 0 && found != key) slot = (slot + 1) % slots;
      if (found != 0) continue;
      if (const Index place = atomicAdd(&counts[team], 1); place < capacity) list[place] = key - 1;
    }
  }
  __syncwarp();
  const Index length = count;
  if (length > capacity) *p.has_overflowed = 1;
  if (!has_row || length > capacity) return;
  if (lane == 0) p.counts[row] = length;
  for (Index k = lane; k < length; k += lanes)
    p.columns[std::ptrdiff_t{row} * capacity + count_below(list, length, list[k])] = list[k];
}

// Nothing if a row has more than `capacity` columns.
template <int capacity>
std::optional<DevicePattern> product_of_short_rows(const DevicePtr &device, const DevicePattern &left,
                                                   const DevicePattern &right) {
  const Index rows = left.rows();
  const double mean_length = 1.0 * right.entries() / right.rows();
  if (mean_length > capacity) return std::nullopt;
  int lanes_a_right_row = 1;
  while (4 * lanes_a_right_row <= mean_length) lanes_a_right_row *= 2;
  Buffer<Index> all_starts(device, rows + 1);
  const Buffer<Index> all_padded(device, std::size_t{capacity} * rows), has_overflowed(device, 1);
  launch_kernel({device->stream(), {}}, short_rows_kernel<capacity>,
                divide_up(rows, threads_for_short_rows / lanes_a_short_row<capacity>), threads_for_short_rows,
                ShortRows{rows, left.view(), right.view(), lanes_a_right_row, all_starts.data(), all_padded.data(),
                          has_overflowed.data()});
  if (read_one(*device, has_overflowed.data()) != 0) return std::nullopt;
  Buffer<Index> all_columns(device, counts_to_starts(device, all_starts));
  const Index *starts = all_starts.data(), *padded = all_padded.data();
  Index *columns = all_columns.data();
  run_for_entries(*device, starts, rows, static_cast<Index>(all_columns.size()), [=] SG_HD(Index row, Index at) {
    columns[at] = padded[std::ptrdiff_t{row} * capacity + at - starts[row]];
  });
  return DevicePattern{std::move(all_starts), std::move(all_columns)};
}

#endif

}  // namespace

DevicePattern pattern_of_product(const DevicePtr &device, const DevicePattern &left, const DevicePattern &right,
                                 Index columns) {
#ifdef __CUDACC__
  // A few rows leave most of the GPU idle either way, and are not worth the attempts that may fail.
  constexpr Index fewest_rows = 2000;
  if (device->is_gpu() && left.rows() >= fewest_rows && right.entries() > 0) {
    for (const auto attempt : {product_of_short_rows<32>, product_of_short_rows<128>, product_of_short_rows<512>}) {
      if (std::optional<DevicePattern> product = attempt(device, left, right)) return *std::move(product);
    }
  }
#endif
  const Buffer<Index> growth(device, left.rows());
  for (;;) {
    ColumnTables tables = make_tables(device, left, right.view(), columns, growth.data());
    if (fill_tables(device, left, right.view(), tables, growth.data()))
      return sorted_contents(device, left.rows(), std::move(tables));
  }
}

}  // namespace shellgraph
