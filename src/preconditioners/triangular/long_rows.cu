#include "preconditioners/triangular/long_rows.hpp"

#include "kernels/arrays.hpp"
#include "kernels/for_entries.hpp"
#include "preconditioners/triangular/sweep_schedule.hpp"
#include "runtime/error.hpp"

namespace shellgraph {
namespace {

constexpr Index kept_entries = longest_task_row / 2;

// A long row's entries are laid out anew: the older ones, then one for each extra row, then those that it keeps. The
// first extra rows sum the older entries, and if their sums are still too many, further ones sum those.
//
// This calls `visit(start)` for each extra row, and gives the start of the row itself. Both count from the first entry.
template <class Visit>
SG_HD Index for_extra_rows(Index length, const Visit &visit) {
  Index first = 0;
  for (Index terms = length - kept_entries; terms + kept_entries > longest_task_row;) {
    for (Index k = 0; k < terms; k += longest_task_row) visit(first + k);
    first += terms;
    terms = divide_up<Index>(terms, longest_task_row);
  }
  return first;
}

}  // namespace

Buffer<Index> split_long_rows(const DevicePtr &device, SourcedRows &triangle) {
  const Index size = triangle.pattern.rows(), entries = triangle.pattern.entries();
  const CsrPattern old = triangle.pattern.view();
  Buffer<Index> counts(device, size + 1);
  Index *extras_before = counts.data();
  run_for_each(*device, size, [=] SG_HD(Index row) {
    Index count = 0;
    for_extra_rows(old.length(row), [&](Index /*start*/) { ++count; });
    extras_before[row] = count;
  });
  const Index extras = counts_to_starts(device, counts);
  if (extras == 0) return {};
  if (extras > max_local_size - larger(size, entries))
    throw Error(Error::Kind::unsupported, "The triangular factors have too many entries for 32-bit indices");

  Buffer<Index> all_numbers(device, size), all_starts(device, size + extras + 1);
  Buffer<Index> all_columns(device, entries + extras), all_sources(device, entries + extras);
  Index *numbers = all_numbers.data(), *starts = all_starts.data();
  Index *columns = all_columns.data(), *sources = all_sources.data();
  const Index *old_sources = triangle.sources.data();
  run_for_each(*device, size, [=] SG_HD(Index row) {
    const Index first = old.starts[row] + extras_before[row];
    Index number = row + extras_before[row], sum = first + old.length(row) - kept_entries;
    const Index own_start = for_extra_rows(old.length(row), [&](Index start) {
      starts[number] = first + start;
      columns[sum] = number++;
      sources[sum++] = minus_one_source;
    });
    starts[number] = first + own_start;
    numbers[row] = number;
    if (row == size - 1) starts[number + 1] = entries + extras;
  });
  run_for_entries(*device, triangle.pattern, [=] SG_HD(Index row, Index at) {
    const bool is_kept = at >= old.starts[row + 1] - kept_entries;
    const Index to = at + extras_before[is_kept ? row + 1 : row];
    columns[to] = numbers[old.columns[at]];
    sources[to] = old_sources[at];
  });
  triangle = {{std::move(all_starts), std::move(all_columns)}, std::move(all_sources)};
  return all_numbers;
}

}  // namespace shellgraph
