#include "preconditioners/sweep_layout.hpp"

#include <algorithm>

#include "runtime/error.hpp"

namespace shellgraph {
namespace {

// A warp waits for the slowest of its rows. So where levels are narrow and threads are plenty, each entry gets its own
// thread. Wide levels need more rows in flight instead. The numbers were measured on an H100.
class ThreadsForRow {
 public:
  ThreadsForRow(const Triangle &triangle, Index levels)
      : pattern_(triangle.pattern()), is_narrow_(triangle.columns.size() <= std::size_t{4096} * levels) {}

  int operator()(Index row) const {
    const Index length = pattern_.length(row);
    if (!is_narrow_ && length <= 4) return 1;
    const int entries_a_thread = is_narrow_ ? 1 : 2;
    int threads = 1;
    while (threads < warp_size && length > threads * entries_a_thread) threads *= 2;
    return threads;
  }

 private:
  CsrPattern pattern_;
  bool is_narrow_;
};

// By level, and within a level the rows with the most threads first, so that a warp's first row is its widest.
std::vector<Index> order_of_solve(const std::vector<Index> &levels, Index depth, const ThreadsForRow &threads_for) {
  const Triangle by_level(depth, [&](const auto &add) {
    for (Index row = 0; row < static_cast<Index>(levels.size()); ++row) add(levels[row], row, 0);
  });
  std::vector<Index> order = by_level.columns;
  const auto is_wider = [&](Index a, Index b) { return threads_for(a) > threads_for(b); };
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
  const Index depth = levels.empty() ? 0 : 1 + *std::max_element(levels.begin(), levels.end());
  const ThreadsForRow threads_for(triangle, depth);
  const std::vector<Index> order = order_of_solve(levels, depth, threads_for);
  for (std::size_t next = 0; next < order.size();) {
    const Index level = levels[order[next]];
    const int threads = threads_for(order[next]);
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
