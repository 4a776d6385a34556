// Builds compressed rows on the device, from an object that can tell any entry of any row.
#pragma once

#include "kernels/arrays.hpp"
#include "kernels/for_entries.hpp"
#include "preconditioners/triangular/triangular_factors.hpp"

namespace shellgraph {

// `rows` has length(row) and column(row, k).
template <class Rows>
DevicePattern listed_pattern(const DevicePtr &device, Index size, const Rows &rows) {
  Buffer<Index> all_starts(device, size + 1);
  Index *starts = all_starts.data();
  run_for_each(*device, size, [=] SG_HD(Index row) { starts[row] = rows.length(row); });
  const Index entries = counts_to_starts(device, all_starts);
  Buffer<Index> all_columns(device, entries);
  Index *columns = all_columns.data();
  run_for_entries(*device, starts, size, entries,
                  [=] SG_HD(Index row, Index at) { columns[at] = rows.column(row, at - starts[row]); });
  return {std::move(all_starts), std::move(all_columns)};
}

// The entries of a row lie in L, in D and in U, in this order.
enum class RowPart { lower, diagonal, upper };

// Some of a row's entries, counted from the first one of the row.
struct EntryRange {
  Index first, end;
};

struct SourcedEntry {
  Index column, source;
};

// `rows` has range(row, part) and entry(row, k).
template <class Rows>
SourcedRows listed_part(const DevicePtr &device, Index size, const Rows &rows, RowPart part) {
  const bool is_reversed = part == RowPart::upper;
  Buffer<Index> all_starts(device, size + 1);
  const Buffer<Index> all_firsts(device, size);
  Index *starts = all_starts.data(), *firsts = all_firsts.data();
  run_for_each(*device, size, [=] SG_HD(Index row) {
    const EntryRange range = rows.range(is_reversed ? size - 1 - row : row, part);
    starts[row] = range.end - range.first;
    firsts[row] = is_reversed ? range.end - 1 : range.first;
  });
  const Index entries = counts_to_starts(device, all_starts);
  Buffer<Index> all_columns(device, entries), all_sources(device, entries);
  Index *columns = all_columns.data(), *sources = all_sources.data();
  run_for_entries(*device, starts, size, entries, [=] SG_HD(Index row, Index at) {
    const Index k = at - starts[row];
    const SourcedEntry entry =
        is_reversed ? rows.entry(size - 1 - row, firsts[row] - k) : rows.entry(row, firsts[row] + k);
    columns[at] = is_reversed ? size - 1 - entry.column : entry.column;
    sources[at] = entry.source;
  });
  return {{std::move(all_starts), std::move(all_columns)}, std::move(all_sources)};
}

template <class Rows>
TriangularFactors listed_factors(const DevicePtr &device, Index size, const Rows &rows) {
  TriangularFactors factors;
  factors.lower = listed_part(device, size, rows, RowPart::lower);
  factors.reversed_upper = listed_part(device, size, rows, RowPart::upper);
  factors.inverse_diagonal = listed_part(device, size, rows, RowPart::diagonal);
  return factors;
}

}  // namespace shellgraph
