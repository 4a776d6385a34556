// A lower triangle in the form that the kernel reads: by the tasks of its schedule, with each task's entries
// interleaved, so that a warp's loads are contiguous.
#pragma once

#include "preconditioners/sweep_schedule.hpp"

namespace shellgraph {

struct alignas(16) StoredTask {
  std::uint32_t first_entry;  // In units of 32 entries.
  Index first_row;            // A position in the schedule's order.
  std::uint32_t rows : 8;
  std::uint32_t width : 8;  // Entries a lane.
  std::uint32_t log_lanes : 8;
};

// An entry's column is the position of a row, or, below zero, the complement of a place among the recent results.
// The place after the last holds a zero, for padding.
constexpr Index recent_results = recent_steps * lanes_a_step;
constexpr Index padding_column = ~recent_results;

// Sources that stand for constants.
constexpr Index zero_source = -1, minus_one_source = -2;

// The part of the layout that the host works out. Making it does not touch the device.
struct SweepLayout {
  // A row that is too long for a warp hands its older entries to extra rows, which form partial sums ahead of time.
  SweepLayout(SparseRows rows, int multiprocessors);

  // Fills the two arrays, which are in the device's memory and have `stored_entries` elements.
  void write_entries(const DevicePtr &device, const StoredTask *tasks_on_device, Index *columns, Index *sources) const;

  SparseRows triangle;           // With the extra rows.
  std::vector<Index> positions;  // Of the rows that were given.
  SweepSchedule schedule;
  std::vector<StoredTask> tasks;
  std::size_t stored_entries = 0;
};

}  // namespace shellgraph
