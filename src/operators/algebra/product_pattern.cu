// Each row of the product collects its columns in a hash table of its own. The order in which they arrive varies, but
// the set does not, and it is sorted afterwards.
#include "kernels/arrays.hpp"
#include "kernels/atomics.hpp"
#include "kernels/for_entries.hpp"
#include "operators/algebra/local_product.hpp"

namespace shellgraph {
namespace {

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
      auto slot = static_cast<Index>(std::uint64_t{static_cast<std::uint32_t>(key) * 0x9E3779B1U} * size >> 32U);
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
  // Rows are short, so each entry simply counts those that come before it.
  run_for_entries(*device, starts, rows, entries, [=] SG_HD(Index row, Index at) {
    const Index column = unsorted[at], end = starts[row + 1];
    Index place = starts[row];
    for (Index other = starts[row]; other < end; ++other) place += unsorted[other] < column ? 1 : 0;
    columns[place] = column;
  });
  return {std::move(tables.counts), std::move(all_columns)};
}

}  // namespace

DevicePattern pattern_of_product(const DevicePtr &device, const DevicePattern &left, const DevicePattern &right,
                                 Index columns) {
  const Buffer<Index> growth(device, left.rows());
  for (;;) {
    ColumnTables tables = make_tables(device, left, right.view(), columns, growth.data());
    if (fill_tables(device, left, right.view(), tables, growth.data()))
      return sorted_contents(device, left.rows(), std::move(tables));
  }
}

}  // namespace shellgraph
