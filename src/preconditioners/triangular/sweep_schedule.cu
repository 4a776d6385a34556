#include "preconditioners/triangular/sweep_schedule.hpp"

#include <algorithm>

#include "kernels/arrays.hpp"
#include "kernels/atomics.hpp"
#include "kernels/bisection.hpp"
#include "preconditioners/triangular/levels.hpp"

namespace shellgraph {
namespace {

// In microseconds, measured on an H100.
constexpr double step_time = 0.16;
constexpr double handover_time = 0.8;  // Of a result from one block to another.

constexpr int log_warp_size = 5;

SG_HD int log_lanes_for(Index length) {
  int log_lanes = 0;
  while (length > entries_a_lane << log_lanes) ++log_lanes;
  return log_lanes;
}

Buffer<Index> lanes_of_rows(const DevicePtr &device, const DevicePattern &triangle) {
  Buffer<Index> result(device, triangle.rows() + 1);
  Index *lanes = result.data();
  const CsrPattern pattern = triangle.view();
  run_for_each(*device, triangle.rows(),
               [=] SG_HD(Index row) { lanes[row] = 1 << log_lanes_for(pattern.length(row)); });
  return result;
}

// The rows are sorted by a key. Its upper bits tell their *group*, which is the rows of one level in one stage. The
// lowest bits put the widest rows of a group first, so that a task's first row decides its lanes.
struct SortedKeys {
  static constexpr unsigned lane_bits = 3;

  SG_HD static std::uint64_t key(std::uint64_t group, int log_lanes) {
    return group << lane_bits | static_cast<unsigned>(log_warp_size - log_lanes);
  }
  SG_HD std::uint64_t group(Index position) const { return keys[position] >> lane_bits; }
  SG_HD int log_lanes(Index position) const {
    return log_warp_size - static_cast<int>(keys[position] % (1U << lane_bits));
  }

  // Deals the rows of the group that begins at `first` out to tasks, each of which takes as many as fit. Gives the
  // number of tasks. If `wanted` is one of them, `task` gets its rows.
  SG_HD Index deal(Index first, Index wanted, SweepSchedule::Task &task) const {
    const SortedKeys self = *this;
    const Index end = first_where(first, size, [=](Index at) { return self.group(at) > self.group(first); });
    Index count = 0;
    for (Index next = first; next < end;) {
      const Index narrower = first_where(next, end, [=](Index at) { return self.keys[at] > self.keys[next]; });
      const Index rows = warp_size >> log_lanes(next), tasks = divide_up(narrower - next, rows);
      if (wanted >= count && wanted < count + tasks) {
        task.first = next + (wanted - count) * rows;
        task.rows = static_cast<std::uint8_t>(smaller(rows, end - task.first));
        task.log_lanes = static_cast<std::uint8_t>(log_lanes(next));
      }
      count += tasks;
      next += tasks * rows;
    }
    return count;
  }

  const std::uint64_t *keys;
  Index size;
};

// Makes the order, the tasks and the seats. The stages have about equally many lanes.
SweepSchedule arranged(const DevicePtr &device, const DevicePattern &triangle, const Levels &all_levels,
                       const Index *lanes_before, SweepSchedule::Kind kind, Index stages) {
  const Index size = triangle.rows(), depth = all_levels.count;
  const CsrPattern pattern = triangle.view();
  const Index *levels = all_levels.of_rows.data();
  SweepSchedule schedule;
  schedule.kind = kind;
  schedule.order = Buffer<Index>(device, size);
  Buffer<std::uint64_t> all_keys(device, size);
  std::uint64_t *keys = all_keys.data();
  Index *rows = schedule.order.data();
  run_for_each(*device, size, [=] SG_HD(Index row) {
    const std::int64_t stage = std::int64_t{lanes_before[row]} * stages / lanes_before[size];
    keys[row] = SortedKeys::key(stage * depth + levels[row], log_lanes_for(pattern.length(row)));
    rows[row] = row;
  });
  sort_by_key(device, all_keys, schedule.order, bits_for(std::int64_t{stages} * depth << SortedKeys::lane_bits));
  const SortedKeys sorted{all_keys.data(), size};
  const Index *order = schedule.order.data();

  // A group's tasks are counted at its first position. In a stage, empty ones fill its last step up.
  const Index multiple = kind == SweepSchedule::Kind::staged ? tasks_a_step : 1;
  Buffer<Index> counts(device, size + 1);
  Index *tasks_before = counts.data();
  run_for_each(*device, size, [=] SG_HD(Index position) {
    if (position > 0 && sorted.group(position - 1) == sorted.group(position)) return;
    SweepSchedule::Task none{};
    tasks_before[position] = divide_up(sorted.deal(position, -1, none), multiple) * multiple;
  });
  const Index task_count = counts_to_starts(device, counts);

  schedule.tasks = Buffer<SweepSchedule::Task>(device, divide_up<std::size_t>(task_count, tasks_a_step) * tasks_a_step);
  schedule.seats = Buffer<SweepSchedule::Seat>(device, size);
  SweepSchedule::Task *tasks = schedule.tasks.data();
  SweepSchedule::Seat *seats = schedule.seats.data();
  run_for_each(*device, task_count, [=] SG_HD(Index number) {
    const Index first = first_not_below(tasks_before, 0, size, number + 1) - 1;
    const auto stage = static_cast<Index>(sorted.group(first) / depth);
    SweepSchedule::Task task{};
    sorted.deal(first, number - tasks_before[first], task);
    Index longest = 0;
    for (Index k = 0; k < task.rows; ++k) {
      const Index row = order[task.first + k];
      longest = larger(longest, pattern.length(row));
      seats[row] = {task.first + k, number, k << task.log_lanes, stage};
    }
    task.width = static_cast<std::uint8_t>(divide_up(longest, 1 << task.log_lanes));
    tasks[number] = task;
  });
  return schedule;
}

// The steps of other stages that a step waits for. They count from 1, so that zero means none. A stage does its steps
// in order, so only the last one from each matters.
struct StepNeeds {
  static constexpr Index near_stages = 3;

  Index stage;
  Index from_near[near_stages];  // For each of the stages just before this one.
  // Of all that are further back, the one with the highest level is likely to be the last. That level is in the upper
  // half.
  Word64 from_far;
};

std::vector<StepNeeds> needs_of_steps(const DevicePtr &device, const DevicePattern &triangle, const Index *levels,
                                      const SweepSchedule &schedule) {
  const Buffer<StepNeeds> all(device, schedule.tasks.size() / tasks_a_step);
  StepNeeds *steps = all.data();
  const SweepSchedule::Seat *seats = schedule.seats.data();
  const CsrPattern pattern = triangle.view();
  run_for_each(*device, triangle.rows(), [=] SG_HD(Index row) {
    const SweepSchedule::Seat own = seats[row];
    StepNeeds &needs = steps[own.task / tasks_a_step];
    if (own.lane == 0 && own.task % tasks_a_step == 0) needs.stage = own.stage;
    for (Index at = pattern.starts[row]; at < pattern.starts[row + 1]; ++at) {
      const Index column = pattern.columns[at];
      const SweepSchedule::Seat other = seats[column];
      const Index distance = own.stage - other.stage, step = other.task / tasks_a_step + 1;
      if (distance > StepNeeds::near_stages) {
        atomic_max(needs.from_far, static_cast<Word64>(levels[column]) << 32U | static_cast<Word64>(step));
      } else if (distance > 0) {
        atomic_max(needs.from_near[distance - 1], step);
      }
    }
  });
  return all.download();
}

// Gives the time at which the last step ends.
double simulate(const std::vector<StepNeeds> &steps) {
  std::vector<float> ends(steps.size());
  float now = 0;
  const auto await = [&](Index step) {
    if (step > 0) now = std::max(now, ends[step - 1] + float{handover_time});
  };
  for (std::size_t step = 0; step < steps.size(); ++step) {
    if (step > 0 && steps[step].stage != steps[step - 1].stage) now = 0;
    for (const Index other : steps[step].from_near) await(other);
    await(static_cast<Index>(steps[step].from_far));
    ends[step] = now += float{step_time};
  }
  return *std::max_element(ends.begin(), ends.end());
}

// Roughly into how many independent triangles the rows fall, if all were as large as the largest. The blocks of a
// block diagonal matrix are such.
Index count_independent_parts(const DevicePtr &device, const DevicePattern &triangle) {
  const Index size = triangle.rows(), spans = smaller(size, 1024);
  const CsrPattern pattern = triangle.view();
  Buffer<Index> counts(device, size + 1);
  Index *reaching_before = counts.data();
  run_for_each(*device, size, [=] SG_HD(Index row) {
    Index first = row;
    for (Index at = pattern.starts[row]; at < pattern.starts[row + 1]; ++at)
      first = smaller(first, pattern.columns[at]);
    atomic_add(reaching_before[first], 1);
  });
  counts_to_starts(device, counts);
  // A part starts at a row if only the rows before it reach before it.
  const Buffer<Index> flags(device, spans);
  Index *has_start = flags.data();
  run_for_each(*device, size, [=] SG_HD(Index row) {
    if (reaching_before[row] == row) has_start[std::int64_t{row} * spans / size] = 1;
  });
  Index longest = 1, length = 0;
  for (const Index starts : flags.download()) longest = std::max(longest, length = starts ? 1 : length + 1);
  return spans / longest;
}

class Scheduler {
 public:
  Scheduler(const DevicePtr &device, const DevicePattern &triangle, int multiprocessors)
      : device_(device),
        triangle_(triangle),
        multiprocessors_(multiprocessors),
        levels_(Levels::of(device, triangle)),
        lanes_before_(lanes_of_rows(device, triangle)),
        lanes_(counts_to_starts(device, lanes_before_)) {}

  SweepSchedule fastest() const {
    // More stages share the steps out, but add handovers. This many balance the two on a regular grid.
    const double steps = std::max(lanes_ / lanes_a_step, 1.0), balanced = std::sqrt(steps * step_time / handover_time);
    // A chain crosses only the stages of its own part. More stages are worth it while all can run at once.
    const double parts = count_independent_parts(device_, triangle_);
    const double room = std::min<double>(steps, multiprocessors_);
    const auto whole = [](double count) { return std::max(static_cast<Index>(std::lround(count)), 1); };
    const Index stages = whole(std::max(balanced, std::min(balanced * std::sqrt(parts), room)));
    const double hoped_for = (levels_.count + steps / stages) * step_time + stages / parts * handover_time;
    if (time_by_level() < hoped_for) return by_level();
    SweepSchedule best = staged(stages);
    const Index more_stages = std::max(3 * whole(balanced), whole(std::min(3.0 * stages, room)));
    if (best.microseconds > 1.5 * hoped_for && more_stages > stages) {
      SweepSchedule finer = staged(more_stages);
      if (finer.microseconds < best.microseconds) best = std::move(finer);
    }
    if (time_by_level() < best.microseconds) return by_level();
    return best;
  }

 private:
  double time_by_level() const {
    return (levels_.count + lanes_ / (512.0 * std::max(multiprocessors_, 32))) * handover_time;
  }

  SweepSchedule by_level() const {
    SweepSchedule schedule =
        arranged(device_, triangle_, levels_, lanes_before_.data(), SweepSchedule::Kind::by_level, 1);
    const auto steps = static_cast<Index>(schedule.tasks.size() / tasks_a_step);
    while (schedule.stage_starts.back() < steps)
      schedule.stage_starts.push_back(std::min(schedule.stage_starts.back() + steps_by_level, steps));
    // Blocks that are many levels ahead of the rest would only add to the polling.
    const auto stages = static_cast<int>(schedule.stage_starts.size()) - 1;
    schedule.blocks =
        std::min(std::clamp(4 * (stages / levels_.count), multiprocessors_, 4 * multiprocessors_), stages);
    schedule.microseconds = time_by_level();
    return schedule;
  }

  SweepSchedule staged(Index stages) const {
    SweepSchedule schedule =
        arranged(device_, triangle_, levels_, lanes_before_.data(), SweepSchedule::Kind::staged, stages);
    const std::vector<StepNeeds> steps = needs_of_steps(device_, triangle_, levels_.of_rows.data(), schedule);
    for (std::size_t next = 1; next <= steps.size(); ++next) {
      if (next == steps.size() || steps[next].stage != steps[next - 1].stage)
        schedule.stage_starts.push_back(static_cast<Index>(next));
    }
    schedule.blocks = static_cast<int>(schedule.stage_starts.size()) - 1;
    schedule.microseconds = simulate(steps);
    return schedule;
  }

  const DevicePtr &device_;
  const DevicePattern &triangle_;
  int multiprocessors_;
  Levels levels_;
  Buffer<Index> lanes_before_;  // For each row, and then the total.
  double lanes_;
};

}  // namespace

SweepSchedule SweepSchedule::of(const DevicePtr &device, const DevicePattern &triangle, int multiprocessors) {
  if (triangle.rows() == 0) return {};
  return Scheduler(device, triangle, multiprocessors).fastest();
}

}  // namespace shellgraph
