#include "kernels/arrays.hpp"
#include "kernels/atomics.hpp"
#include "kernels/for_entries.hpp"
#include "operators/algebra/rearranged.hpp"

namespace shellgraph {
namespace {

struct Origin {
  Index column, source;
};

// `length(row)` and `origin(row, k)` describe the new rows.
template <class Length, class OriginOf>
Rearranged assembled(const DevicePtr &device, Index rows, Length length, OriginOf origin) {
  Buffer<Index> all_starts(device, rows + 1);
  Index *starts = all_starts.data();
  run_for_each(*device, rows, [=] SG_HD(Index row) { starts[row] = length(row); });
  const Index entries = counts_to_starts(device, all_starts);
  Buffer<Index> all_columns(device, entries), all_sources(device, entries);
  Index *columns = all_columns.data(), *sources = all_sources.data();
  run_for_entries(*device, starts, rows, entries, [=] SG_HD(Index row, Index at) {
    const Origin found = origin(row, at - starts[row]);
    columns[at] = found.column;
    sources[at] = found.source;
  });
  return {{std::move(all_starts), std::move(all_columns)}, std::move(all_sources)};
}

struct SelectedRows {
  CsrPattern pattern;
  const Index *rows;

  SG_HD Index operator()(Index row) const { return pattern.length(rows[row]); }
  SG_HD Origin operator()(Index row, Index k) const {
    const Index at = pattern.starts[rows[row]] + k;
    return {pattern.columns[at], at};
  }
};

struct JoinedRows {
  CsrPattern first, second;
  Index first_rows, second_rows, row_shift, column_shift;
  const Index *second_sources;

  SG_HD Index first_length(Index row) const { return row < first_rows ? first.length(row) : 0; }
  SG_HD Index operator()(Index row) const {
    const bool has_second = row >= row_shift && row - row_shift < second_rows;
    return first_length(row) + (has_second ? second.length(row - row_shift) : 0);
  }
  SG_HD Origin operator()(Index row, Index k) const {
    if (k < first_length(row)) return {first.columns[first.starts[row] + k], first.starts[row] + k};
    const Index at = second.starts[row - row_shift] + k - first_length(row);
    return {second.columns[at] + column_shift, ~(second_sources ? second_sources[at] : at)};
  }
};

struct MergedRows {
  CsrPattern first, second;
  const Index *second_sources;

  SG_HD Index operator()(Index row) const { return first.length(row) + second.length(row); }
  SG_HD Origin operator()(Index row, Index k) const {
    const Index start = first.starts[row], length = first.length(row), second_start = second.starts[row];
    const Index before =
        length == 0 ? 0
                    : first_not_below(second.columns, second_start, second.starts[row + 1], first.columns[start]) -
                          second_start;
    if (k >= before && k < before + length) return {first.columns[start + k - before], start + k - before};
    const Index at = second_start + (k < before ? k : k - length);
    return {second.columns[at], ~second_sources[at]};
  }
};

}  // namespace

void Rearranged::gather(const Device &device, const Scalar *first, const Scalar *second, Scalar *to) const {
  const Index *from = sources.data();
  run_for_each(device, static_cast<Index>(sources.size()), [=] SG_HD(Index k) {
    to[k] = from[k] >= 0 ? first[from[k]] : from[k] == nowhere ? Scalar(0) : second[~from[k]];
  });
}

Buffer<Scalar> Rearranged::values(const DevicePtr &device, const Scalar *first, const Scalar *second) const {
  Buffer<Scalar> result(device, sources.size());
  gather(*device, first, second, result.data());
  return result;
}

// An entry's key has its column in the low half, by which it is sorted, and carries its row in the high half.
Rearranged transposed(const DevicePtr &device, const DevicePattern &pattern, Index columns) {
  const Index entries = pattern.entries();
  Buffer<std::uint64_t> all_keys(device, entries);
  Buffer<Index> sources(device, entries);
  const CsrPattern old = pattern.view();
  std::uint64_t *keys = all_keys.data();
  Index *places = sources.data();
  run_for_entries(*device, pattern, [=] SG_HD(Index row, Index at) {
    keys[at] = static_cast<std::uint64_t>(row) << 32U | static_cast<std::uint32_t>(old.columns[at]);
    places[at] = at;
  });
  sort_by_key(device, all_keys, sources, bits_for(columns));
  Buffer<Index> all_starts(device, columns + 1), all_columns(device, entries);
  keys = all_keys.data();
  Index *starts = all_starts.data(), *new_columns = all_columns.data();
  run_for_each(*device, entries + 1, [=] SG_HD(Index at) {
    const auto row_of = [&](Index k) { return k < 0 ? -1 : k == entries ? columns : static_cast<Index>(keys[k]); };
    for (Index row = row_of(at - 1) + 1; row <= row_of(at); ++row) starts[row] = at;
    if (at < entries) new_columns[at] = static_cast<Index>(keys[at] >> 32U);
  });
  return {{std::move(all_starts), std::move(all_columns)}, std::move(sources)};
}

Rearranged selected_rows(const DevicePtr &device, const DevicePattern &pattern, const std::vector<Index> &rows) {
  const Buffer<Index> list(device, rows);
  const SelectedRows selected{pattern.view(), list.data()};
  return assembled(device, static_cast<Index>(rows.size()), selected, selected);
}

Rearranged selected_entries(const DevicePtr &device, const DevicePattern &pattern, const std::uint8_t *is_kept) {
  Buffer<Index> all_places(device, pattern.entries() + 1), all_starts(device, pattern.rows() + 1);
  Index *places = all_places.data(), *starts = all_starts.data();
  run_for_each(*device, pattern.entries(), [=] SG_HD(Index at) { places[at] = is_kept[at]; });
  const Index entries = counts_to_starts(device, all_places);
  Buffer<Index> all_columns(device, entries), all_sources(device, entries);
  Index *columns = all_columns.data(), *sources = all_sources.data();
  const CsrPattern old = pattern.view();
  run_for_each(*device, pattern.rows(), [=] SG_HD(Index row) { starts[row + 1] = places[old.starts[row + 1]]; });
  run_for_each(*device, pattern.entries(), [=] SG_HD(Index at) {
    if (!is_kept[at]) return;
    columns[places[at]] = old.columns[at];
    sources[places[at]] = at;
  });
  return {{std::move(all_starts), std::move(all_columns)}, std::move(all_sources)};
}

Rearranged joined(const DevicePtr &device, Index rows, const DevicePattern &first, const SecondPart &second) {
  const JoinedRows both{first.view(),     second.pattern.view(), first.rows(),  second.pattern.rows(),
                        second.row_shift, second.column_shift,   second.sources};
  return assembled(device, rows, both, both);
}

Rearranged merged(const DevicePtr &device, const DevicePattern &first, const DevicePattern &second,
                  const std::vector<Index> &columns) {
  const Buffer<Index> all_translations(device, columns);
  Buffer<std::uint64_t> all_keys(device, second.entries());
  Buffer<Index> all_sources(device, second.entries()), all_sorted(device, second.entries());
  const Index *old = second.view().columns, *translations = all_translations.data();
  std::uint64_t *keys = all_keys.data();
  Index *sources = all_sources.data(), *sorted = all_sorted.data();
  run_for_entries(*device, second, [=] SG_HD(Index row, Index at) {
    keys[at] = static_cast<std::uint64_t>(row) << 32U | static_cast<std::uint32_t>(translations[old[at]]);
    sources[at] = at;
  });
  sort_by_key(device, all_keys, all_sources, 32 + bits_for(second.rows()));
  keys = all_keys.data();
  run_for_each(*device, second.entries(), [=] SG_HD(Index at) { sorted[at] = static_cast<Index>(keys[at]); });
  const MergedRows both{first.view(), {second.view().starts, sorted}, all_sources.data()};
  return assembled(device, first.rows(), both, both);
}

Rearranged found_in(const DevicePtr &device, const DevicePattern &pattern, const DevicePattern &wanted,
                    const std::vector<Index> &columns) {
  const Buffer<Index> all_translations(device, columns);
  Buffer<Index> all_sources(device, wanted.entries());
  const CsrPattern present = pattern.view();
  const Index *wanted_columns = wanted.view().columns, *translations = all_translations.data();
  Index *sources = all_sources.data();
  run_for_entries(*device, wanted, [=] SG_HD(Index row, Index at) {
    const Index place = present.place_of(row, translations ? translations[wanted_columns[at]] : wanted_columns[at]);
    sources[at] = place >= 0 ? place : Rearranged::nowhere;
  });
  return {{}, std::move(all_sources)};
}

std::vector<Index> drop_unused_columns(const DevicePtr &device, DevicePattern &pattern, Index first, Index count) {
  if (count == 0) return {};
  Buffer<Index> all_numbers(device, count + 1);
  const Index *old = pattern.view().columns;
  Index *numbers = all_numbers.data();
  run_for_each(*device, pattern.entries(), [=] SG_HD(Index at) {
    if (old[at] >= first) numbers[old[at] - first] = 1;
  });
  const Index used = counts_to_starts(device, all_numbers);
  const std::vector<Index> new_numbers = all_numbers.download();
  std::vector<Index> kept;
  for (Index k = 0; k < count; ++k) {
    if (new_numbers[k + 1] > new_numbers[k]) kept.push_back(k);
  }
  if (used == count) return kept;
  Buffer<Index> all_columns(device, pattern.entries());
  Index *columns = all_columns.data();
  run_for_each(*device, pattern.entries(),
               [=] SG_HD(Index at) { columns[at] = old[at] < first ? old[at] : first + numbers[old[at] - first]; });
  pattern = {pattern.starts(), std::move(all_columns)};
  return kept;
}

bool has_ascending_columns(const DevicePtr &device, const DevicePattern &pattern) {
  const Buffer<int> result(device, 1);
  const CsrPattern rows = pattern.view();
  int *has_descent = result.data();
  run_for_each(*device, pattern.rows(), [=] SG_HD(Index row) {
    for (Index at = rows.starts[row] + 1; at < rows.starts[row + 1]; ++at) {
      if (rows.columns[at] <= rows.columns[at - 1]) *has_descent = 1;
    }
  });
  return read_one(*device, has_descent) == 0;
}

Index longest_row(const DevicePtr &device, const DevicePattern &pattern) {
  if (pattern.entries() == 0) return 0;
  const Buffer<Index> result(device, 1);
  const CsrPattern rows = pattern.view();
  Index *longest = result.data();
  run_for_each(*device, pattern.rows(), [=] SG_HD(Index row) {
    if (rows.length(row) > *longest) atomic_max(*longest, rows.length(row));
  });
  return read_one(*device, result.data());
}

}  // namespace shellgraph
