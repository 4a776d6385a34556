#include "preconditioners/sweep_layout.hpp"

#include <algorithm>

#include "runtime/error.hpp"

namespace shellgraph {
namespace {

// Sharing a row costs a sum over its threads, which only a long row repays. The numbers were measured on an H100.
int threads_for(Index length) {
  constexpr int longest_unshared = 4, entries_a_thread = 2;
  int threads = 1;
  while (length > longest_unshared && threads < warp_size && length > threads * entries_a_thread) threads *= 2;
  return threads;
}

// By level, and within a level the rows with the most threads first, so that a warp's first row is its widest.
std::vector<Index> order_of_solve(const std::vector<Index> &levels, CsrPattern pattern) {
  const Index depth = levels.empty() ? 0 : 1 + *std::max_element(levels.begin(), levels.end());
  const Triangle by_level(depth, [&](const auto &add) {
    for (Index row = 0; row < static_cast<Index>(levels.size()); ++row) add(levels[row], row, 0);
  });
  std::vector<Index> order = by_level.columns;
  const auto is_wider = [&](Index a, Index b) {
    return threads_for(pattern.length(a)) > threads_for(pattern.length(b));
  };
  for (Index level = 0; level < by_level.size(); ++level) {
    const auto first = order.begin() + by_level.starts[level], last = order.begin() + by_level.starts[level + 1];
    if (!std::is_sorted(first, last, is_wider)) std::stable_sort(first, last, is_wider);
  }
  return order;
}

}  // namespace

SweepLayout::SweepLayout(const Triangle &triangle, Direction direction) {
  const CsrPattern pattern = triangle.pattern();
  const std::vector<Index> levels = levels_of_rows(triangle.size(), pattern, direction);
  const std::vector<Index> order = order_of_solve(levels, pattern);
  for (std::size_t next = 0; next < order.size();) {
    const Index level = levels[order[next]];
    const int threads = threads_for(pattern.length(order[next]));
    const std::size_t first_thread = rows.size(), start = warp_starts.back();
    if (first_thread > max_local_size)
      throw Error(Error::Kind::unsupported, "The triangular factors have too many levels for 32-bit indices");
    rows.resize(first_thread + warp_size, -1);
    for (int lane = 0; lane < warp_size && next < order.size() && levels[order[next]] == level; lane += threads) {
      const Index row = rows[first_thread + lane] = order[next++];
      const Index length = pattern.length(row);
      columns.resize(std::max(columns.size(), start + std::size_t{warp_size} * divide_up(length, threads)), -1);
      sources.resize(columns.size(), -1);
      for (Index k = 0; k < length; ++k) {
        // The nearest row is likely the last to be solved, so it is waited for last.
        const Index from = triangle.starts[row] + (direction == Direction::forward ? k : length - 1 - k);
        const std::size_t at = start + place_in_warp(k, lane, threads);
        columns[at] = triangle.columns[from];
        sources[at] = triangle.sources[from];
      }
    }
    threads_a_row.push_back(static_cast<std::uint8_t>(threads));
    warp_starts.push_back(columns.size());
  }
  if (std::all_of(threads_a_row.begin(), threads_a_row.end(), [](int threads) { return threads == 1; }))
    threads_a_row.clear();
}

}  // namespace shellgraph
