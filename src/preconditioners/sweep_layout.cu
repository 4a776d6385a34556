#include "preconditioners/sweep_layout.hpp"

#include <algorithm>

namespace shellgraph {
namespace {

struct Entry {
  Index column, source;
};

// Where the schedule has put a row.
struct Seat {
  Index position, step, recent_place;
};

Index append_row(SparseRows &rows, const Entry *first, const Entry *last) {
  std::for_each(first, last, [&](Entry entry) {
    rows.columns.push_back(entry.column);
    rows.sources.push_back(entry.source);
  });
  rows.starts.push_back(static_cast<Index>(rows.columns.size()));
  return rows.size() - 1;
}

// Puts extra rows before each long one. Gives the new numbers of the old rows.
std::vector<Index> split_long_rows(SparseRows &triangle) {
  std::vector<Index> numbers(triangle.size());
  std::iota(numbers.begin(), numbers.end(), 0);
  if (std::all_of(numbers.begin(), numbers.end(), [&](Index row) { return triangle.length(row) <= longest_task_row; }))
    return numbers;
  SparseRows split;
  split.columns.reserve(triangle.columns.size() + triangle.columns.size() / (longest_task_row / 4));
  split.sources.reserve(split.columns.capacity());
  std::vector<Entry> entries;
  for (Index row = 0; row < triangle.size(); ++row) {
    entries.clear();
    for (Index at = triangle.starts[row]; at < triangle.starts[row + 1]; ++at)
      entries.push_back({numbers[triangle.columns[at]], triangle.sources[at]});
    if (!entries.empty() && entries.front().column > entries.back().column)
      std::reverse(entries.begin(), entries.end());
    while (entries.size() > longest_task_row) {
      // The row keeps its latest columns, since those are the ones that it has to wait for.
      const Entry *kept = entries.data() + entries.size() - longest_task_row / 2;
      std::ptrdiff_t sums = 0;
      for (const Entry *first = entries.data(); first < kept;) {
        const Entry *last = first + std::min<std::ptrdiff_t>(longest_task_row, kept - first);
        entries[sums++] = {append_row(split, first, last), minus_one_source};
        first = last;
      }
      entries.erase(entries.begin() + sums, entries.end() - longest_task_row / 2);
    }
    numbers[row] = append_row(split, entries.data(), entries.data() + entries.size());
  }
  triangle = std::move(split);
  return numbers;
}

}  // namespace

SweepLayout::SweepLayout(SparseRows rows, int multiprocessors)
    : triangle(std::move(rows)),
      positions(split_long_rows(triangle)),
      schedule(SweepSchedule::of(triangle, multiprocessors)) {
  std::vector<Index> position_of(triangle.size());
  tasks.reserve(schedule.tasks.size());
  for (const SweepSchedule::Task &task : schedule.tasks) {
    Index longest = 0;
    for (Index position = task.first; position < task.first + task.rows; ++position) {
      longest = std::max(longest, triangle.length(schedule.order[position]));
      position_of[schedule.order[position]] = position;
    }
    const auto width = static_cast<std::uint8_t>(divide_up(longest, 1 << task.log_lanes));
    tasks.push_back(
        {static_cast<std::uint32_t>(stored_entries / warp_size), task.first, task.rows, width, task.log_lanes});
    stored_entries += std::size_t{width} * warp_size;
  }
  for (Index &row : positions) row = position_of[row];
}

void SweepLayout::write_entries(const DevicePtr &device, const StoredTask *tasks_on_device, Index *columns,
                                Index *sources) const {
  // A result comes from shared memory if its step is recent and in the same stage.
  std::vector<Index> oldest_recent_steps(tasks.size() / tasks_a_step, INT32_MAX);
  for (int stage = 0; schedule.kind == SweepSchedule::Kind::staged && stage < schedule.blocks; ++stage) {
    for (Index step = schedule.stage_starts[stage]; step < schedule.stage_starts[stage + 1]; ++step)
      oldest_recent_steps[step] = std::max(schedule.stage_starts[stage], step - recent_steps + 1);
  }
  const Buffer<Index> copies[] = {{device, schedule.order},
                                  {device, triangle.starts},
                                  {device, triangle.columns},
                                  {device, triangle.sources},
                                  {device, oldest_recent_steps}};
  const Index *order = copies[0].data(), *starts = copies[1].data(), *old_columns = copies[2].data();
  const Index *old_sources = copies[3].data(), *oldest_recent = copies[4].data();
  const Buffer<Seat> all_seats(device, triangle.size());
  Seat *seats = all_seats.data();
  const auto task_count = static_cast<Index>(tasks.size());
  run_for_each(*device, task_count, [=] SG_HD(Index number) {
    const StoredTask task = tasks_on_device[number];
    for (Index k = 0; k < static_cast<Index>(task.rows); ++k) {
      const Index place = number % (recent_results / warp_size) * warp_size + (k << task.log_lanes);
      seats[order[task.first_row + k]] = {task.first_row + k, number / tasks_a_step, place};
    }
  });
  run_for_each(*device, task_count, [=] SG_HD(Index number) {
    const StoredTask task = tasks_on_device[number];
    for (Index at = 0; at < static_cast<Index>(task.width) * warp_size; ++at) {
      const std::size_t to = std::size_t{task.first_entry} * warp_size + at;
      const Index lanes = 1 << task.log_lanes, k = at % warp_size / lanes;
      const Index row = order[task.first_row + smaller<Index>(k, task.rows - 1)];
      const Index from = starts[row] + at / warp_size * lanes + at % lanes;
      columns[to] = padding_column;
      sources[to] = zero_source;
      if (k >= static_cast<Index>(task.rows) || from >= starts[row + 1]) continue;
      const Seat seat = seats[old_columns[from]];
      columns[to] = seat.step < oldest_recent[number / tasks_a_step] ? seat.position : ~seat.recent_place;
      sources[to] = old_sources[from];
    }
  });
}

}  // namespace shellgraph
