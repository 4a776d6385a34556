#include "preconditioners/sweep_schedule.hpp"

#include <algorithm>

#include "runtime/error.hpp"

namespace shellgraph {
namespace {

// In microseconds, measured on an H100.
constexpr double step_time = 0.16;
constexpr double handover_time = 0.8;  // Of a result from one block to another.

constexpr int log_warp_size = 5;

int log_lanes_for(Index length) {
  int log_lanes = 0;
  while (length > entries_a_lane << log_lanes) ++log_lanes;
  return log_lanes;
}

class Scheduler {
 public:
  Scheduler(const SparseRows &triangle, int multiprocessors)
      : triangle_(triangle),
        multiprocessors_(multiprocessors),
        levels_(levels_of_rows(triangle.size(), triangle.pattern())),
        depth_(count_levels(levels_)),
        log_lanes_(triangle.size()) {
    for (Index row = 0; row < triangle.size(); ++row) {
      log_lanes_[row] = static_cast<std::uint8_t>(log_lanes_for(triangle.length(row)));
      lanes_ += 1 << log_lanes_[row];
    }
    if (lanes_ == triangle.size()) {
      by_level_ = sorted_by(levels_, depth_);
      return;
    }
    // Within a level the widest rows come first, so that a task's first row decides its lanes.
    std::vector<Index> keys(triangle.size());
    std::transform(log_lanes_.begin(), log_lanes_.end(), keys.begin(), [](int log) { return log_warp_size - log; });
    by_level_ = sorted_by(keys, log_warp_size + 1);
    by_level_ = regrouped(levels_, depth_);
  }

  SweepSchedule fastest() const {
    // More stages share the steps out, but add handovers. This many balance the two on a regular grid.
    const double balanced = std::sqrt(lanes_ / lanes_a_step * step_time / handover_time);
    const Index stages = std::max(static_cast<Index>(std::lround(balanced)), 1);
    const double hoped_for = depth_ * step_time + 2 * stages * handover_time;
    if (time_by_level() < hoped_for) return by_level();
    SweepSchedule best = staged(stages);
    if (best.microseconds > 1.5 * hoped_for) {
      SweepSchedule finer = staged(3 * stages);
      if (finer.microseconds < best.microseconds) best = std::move(finer);
    }
    if (time_by_level() < best.microseconds) return by_level();
    return best;
  }

 private:
  double time_by_level() const { return (depth_ + lanes_ / (512.0 * std::max(multiprocessors_, 32))) * handover_time; }

  // The rows by a key of theirs, and otherwise in the order of `by_level_`.
  std::vector<Index> regrouped(const std::vector<Index> &key_of_row, Index key_count) const {
    std::vector<Index> keys(by_level_.size());
    std::transform(by_level_.begin(), by_level_.end(), keys.begin(), [&](Index row) { return key_of_row[row]; });
    std::vector<Index> order = sorted_by(keys, key_count);
    for (Index &row : order) row = by_level_[row];
    return order;
  }

  // Adds a task of as many rows from `first` on as fit, and satisfy `belongs`. Gives the position after them.
  template <class Belongs>
  Index add_task(SweepSchedule &schedule, Index first, const Belongs &belongs) const {
    const std::uint8_t log_lanes = log_lanes_[schedule.order[first]];
    const Index limit = std::min(first + (warp_size >> log_lanes), triangle_.size());
    Index end = first;
    while (end < limit && belongs(schedule.order[end])) ++end;
    schedule.tasks.push_back({first, static_cast<std::uint8_t>(end - first), log_lanes});
    return end;
  }

  // Fills the last step up with empty tasks, and gives the number of steps.
  static Index end_step(SweepSchedule &schedule) {
    const std::size_t steps = divide_up<std::size_t>(schedule.tasks.size(), tasks_a_step);
    if (steps * tasks_a_step > max_local_size)
      throw Error(Error::Kind::unsupported, "The triangular factors have too many levels for 32-bit indices");
    schedule.tasks.resize(steps * tasks_a_step, {0, 0, 0});
    return static_cast<Index>(steps);
  }

  SweepSchedule by_level() const {
    SweepSchedule schedule;
    schedule.kind = SweepSchedule::Kind::by_level;
    schedule.order = by_level_;
    for (Index next = 0; next < triangle_.size();) {
      const Index level = levels_[by_level_[next]];
      next = add_task(schedule, next, [&](Index row) { return levels_[row] == level; });
    }
    const Index steps = end_step(schedule);
    while (schedule.stage_starts.back() < steps)
      schedule.stage_starts.push_back(std::min(schedule.stage_starts.back() + steps_by_level, steps));
    // Blocks that are many levels ahead of the rest would only add to the polling.
    const auto stages = static_cast<int>(schedule.stage_starts.size()) - 1;
    schedule.blocks = std::min(std::clamp(4 * (stages / depth_), multiprocessors_, 4 * multiprocessors_), stages);
    schedule.microseconds = time_by_level();
    return schedule;
  }

  SweepSchedule staged(Index stages) const {
    std::vector<Index> stage_of(triangle_.size());
    double lanes_before = 0;
    for (Index row = 0; row < triangle_.size(); lanes_before += 1 << log_lanes_[row++])
      stage_of[row] = static_cast<Index>(lanes_before * stages / lanes_);
    SweepSchedule schedule;
    schedule.order = regrouped(stage_of, stages);
    for (Index next = 0; next < triangle_.size();) {
      const Index stage = stage_of[schedule.order[next]], level = levels_[schedule.order[next]];
      const auto belongs = [&](Index row) { return stage_of[row] == stage && levels_[row] == level; };
      while (next < triangle_.size() && belongs(schedule.order[next])) next = add_task(schedule, next, belongs);
      const Index steps = end_step(schedule);
      if (next == triangle_.size() || stage_of[schedule.order[next]] != stage) schedule.stage_starts.push_back(steps);
    }
    schedule.blocks = static_cast<int>(schedule.stage_starts.size()) - 1;
    schedule.microseconds = simulate(schedule, stage_of);
    return schedule;
  }

  double simulate(const SweepSchedule &schedule, const std::vector<Index> &stage_of) const {
    std::vector<float> solved_at(triangle_.size());
    float end = 0;
    for (int stage = 0; stage < schedule.blocks; ++stage) {
      float now = 0;
      for (Index step = schedule.stage_starts[stage]; step < schedule.stage_starts[stage + 1]; ++step) {
        const SweepSchedule::Task *tasks = schedule.tasks.data() + std::ptrdiff_t{step} * tasks_a_step;
        const Index *first = schedule.order.data() + tasks->first, *last = first;
        for (int k = 0; k < tasks_a_step; ++k) last += tasks[k].rows;
        std::for_each(first, last, [&](Index row) {
          for (Index at = triangle_.starts[row]; at < triangle_.starts[row + 1]; ++at) {
            const Index column = triangle_.columns[at];
            if (stage_of[column] != stage_of[row]) now = std::max(now, solved_at[column] + float{handover_time});
          }
        });
        now += float{step_time};
        std::for_each(first, last, [&](Index row) { solved_at[row] = now; });
      }
      end = std::max(end, now);
    }
    return end;
  }

  const SparseRows &triangle_;
  int multiprocessors_;
  std::vector<Index> levels_;
  Index depth_;
  std::vector<std::uint8_t> log_lanes_;
  double lanes_ = 0;
  std::vector<Index> by_level_;
};

}  // namespace

SweepSchedule SweepSchedule::of(const SparseRows &triangle, int multiprocessors) {
  if (triangle.size() == 0) return {};
  return Scheduler(triangle, multiprocessors).fastest();
}

}  // namespace shellgraph
