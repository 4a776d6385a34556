// Decides which threads solve which rows of a lower triangle, and when.
//
// A triangular solve takes as long as its longest chain of dependent rows. Passing a result on takes several times
// longer between blocks of threads than within one. So the rows are cut into a few consecutive *stages*, each of which
// belongs to one block: a chain then crosses each boundary at most once. A block works through its stage in *steps*,
// which hold rows of one level, and in a step each warp has one *task*.
//
// If the rows' numbers say little about their levels, the stages would only wait for each other. The rows are then
// dealt out level by level to all blocks, and every result passes through global memory.
#pragma once

#include "kernels/launch.hpp"
#include "kernels/pattern.hpp"

namespace shellgraph {

constexpr int entries_a_lane = 4;
constexpr int longest_task_row = entries_a_lane * warp_size;
constexpr int tasks_a_step = 2;
constexpr int lanes_a_step = tasks_a_step * warp_size;
// A block has warps for this many steps. Those whose turn has not come load their entries meanwhile.
constexpr int steps_in_flight = 8;
// Without turns, a stage is as many steps as an ordinary block has warps for.
constexpr int steps_by_level = block_size / lanes_a_step;
// A block keeps the results of so many steps in shared memory.
constexpr int recent_steps = 32;

struct SweepSchedule {
  enum class Kind { staged, by_level };

  // Rows order[first] and on, each of which has 2^log_lanes lanes. It may have no rows.
  struct Task {
    Index first;
    std::uint8_t rows, log_lanes;
    std::uint8_t width;  // Entries a lane.
  };

  // Where a row has been put.
  struct alignas(16) Seat {
    Index position;  // In `order`.
    Index task, lane;
    Index stage;  // Zero in a schedule by level.
  };

  // Chooses the fastest schedule by a model. No row may be longer than `longest_task_row`.
  static SweepSchedule of(const DevicePtr &device, const DevicePattern &triangle, int multiprocessors);

  Kind kind = Kind::staged;
  Buffer<Index> order;
  Buffer<Task> tasks;
  Buffer<Seat> seats;
  std::vector<Index> stage_starts{0};  // In steps.
  int blocks = 0;
  double microseconds = 0;
};

}  // namespace shellgraph
