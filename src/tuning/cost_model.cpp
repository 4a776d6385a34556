#include "tuning/cost_model.hpp"

#include <algorithm>
#include <numeric>

namespace shellgraph {
namespace {

using Rates = std::array<double, Cost::host_step_entries + 1>;

// Seconds for one of each item, from the benchmark on an H100 and on one CPU core.
// clang-format off
//                           calls   sums    kernels  matrix  vector   triangle levels
constexpr Rates on_cpu      {0.1e-6, 0.2e-6, 0,       1.2e-9, 0.5e-9,  4.3e-9};
constexpr Rates stock_on_gpu{8e-6,   25e-6,  0,       9e-12,  4e-12,    90e-12, 2.4e-6};
constexpr Rates recorded    {0,      0,      1.6e-6,  5e-12,  2e-12,   35e-12,  0.5e-6};
// clang-format on

constexpr double negligible_seconds = 5e-3;

double seconds_of(const Cost &cost, const Rates &rates) {
  return std::inner_product(rates.begin(), rates.end(), cost.items.begin(), 0.0);
}

// Stock loses just as much if it too uses the GPU.
bool loses_by_taking_turns(const Workload &work) { return work.ranks_taking_turns > 1 && !work.stock_uses_gpu; }

double recorded_iteration(const Workload &work) {
  constexpr double host_step = 35e-6, copy_of_entry = 2e-9, exchange = 3.3e-6, turn = 130e-6;
  const Cost &cost = work.iteration;
  const double an_exchange =
      (work.ranks > 1 ? exchange : 0) + (loses_by_taking_turns(work) ? turn * work.ranks_taking_turns : 0);
  return seconds_of(cost, recorded) + an_exchange * cost[Cost::exchanges] + host_step * cost[Cost::host_steps] +
         (work.stock_uses_gpu ? 0 : copy_of_entry * cost[Cost::host_step_entries]);
}

double stock_iteration(const Workload &work) {
  if (!work.stock_uses_gpu) return seconds_of(work.iteration, on_cpu);
  return seconds_of(work.iteration, stock_on_gpu) + 2e-9 * work.iteration[Cost::entries_on_cpu_in_stock];
}

double recording_seconds(const Workload &work) { return 1.8e-3 + work.iteration[Cost::recording_seconds]; }

double saving(const Workload &work, double iterations) {
  const Cost &cost = work.iteration;
  // With host objects, the vectors cross to the GPU and back, and each matrix is searched for changes.
  const double a_solve =
      work.stock_uses_gpu ? 70e-6 : 150e-6 + 4e-9 * work.global_rows / work.ranks + 2e-9 * cost[Cost::searched_entries];
  const double new_values = work.has_new_values && !work.has_operators_ready ? 120e-6 + cost[Cost::update_seconds] : 0;
  return (iterations + (work.starts_with_residual ? 1 : 0)) * (stock_iteration(work) - recorded_iteration(work)) -
         a_solve - new_values - 30e-9 * cost[Cost::converted_entries];
}

double saving_in_set_up(const Workload &work) {
  if (!work.has_new_values || work.has_operators_ready) return 0;
  return work.iteration[work.stock_uses_gpu ? Cost::saved_from_gpu_set_up : Cost::saved_from_cpu_set_up];
}

}  // namespace

bool is_faster_as_host_step(const Cost &cost, double rows) {
  Workload in_graph, on_host;
  in_graph.iteration = cost;
  on_host.iteration = Cost::host_step(rows);
  return recorded_iteration(on_host) + seconds_of(cost, on_cpu) < recorded_iteration(in_graph);
}

bool is_factored_faster_on_device(double entries, double rows, double depth, double longest_row) {
  return saving_of_factorization(entries, rows, depth)[Cost::saved_from_cpu_set_up] > 2e-6 * longest_row;
}

bool is_galerkin_product_faster_on_device(double fine_entries) {
  return saving_of_galerkin_product(fine_entries)[Cost::saved_from_cpu_set_up] > 0;
}

// On the CPU, an entry takes a number of operations that grows with the length of its row. On the device the rows of a
// level are eliminated side by side. cuSPARSE's factorization is about as fast as ours.
Cost saving_of_factorization(double entries, double rows, double depth) {
  Cost cost;
  cost[Cost::saved_from_cpu_set_up] =
      std::max(entries * (6e-9 + 0.15e-9 * entries / std::max(rows, 1.0)) - 80e-6 - 4e-6 * depth, 0.0);
  return cost;
}

Cost saving_of_galerkin_product(double fine_entries) {
  Cost cost;
  cost[Cost::saved_from_cpu_set_up] = std::max(30e-9 * fine_entries - 0.5e-3, 0.0);
  return cost;
}

Cost saving_of_estimate(const Cost &iteration) {
  constexpr double iterations = 10;
  Workload work;
  work.iteration = iteration + Cost::vector_passes(3, 0) + Cost::sums(2, 0);
  work.has_new_values = false;
  Cost cost;
  cost[Cost::saved_from_cpu_set_up] = std::max(saving(work, iterations), 0.0);
  work.stock_uses_gpu = true;
  cost[Cost::saved_from_gpu_set_up] = std::max(saving(work, iterations), 0.0);
  return cost;
}

// It is not known how many solves will follow. So an expensive recording is put off until the time lost in stock solves
// equals its cost. This rent-or-buy rule costs at most twice the optimum. The exception is a second solve with the same
// matrix, which is taken as a sign that there will be many.
CostModel::Choice CostModel::choose(const Workload &work) const {
  constexpr double many = 50;
  const double guess = guess_iterations(work.iteration, work.digits, work.global_rows, work.most_iterations);
  // The first set-up is always PETSc's.
  const double gain = last_iterations_ ? saving(work, *last_iterations_) + saving_in_set_up(work) : saving(work, guess);
  if (gain <= 0 && loses_by_taking_turns(work)) return {false, "ranks take turns on one GPU, so the CPU is faster"};
  if (gain <= 0) return {false, "a solve this small or short is faster in PETSc"};
  const double recording =
      has_recorded_ || work.has_operators_ready ? 0 : recording_seconds(work) / (work.has_new_values ? 1 : many);
  if (recording + work.start_up_seconds <= negligible_seconds)
    return {true, "a replay saves time, and recording costs little"};
  if (gain < work.start_up_seconds) return {false, "the solves so far would not repay starting CUDA"};
  if (forgone_seconds_ + gain < recording) return {false, "the solves so far would not repay recording"};
  return {true, "the solves repay recording"};
}

bool CostModel::may_restart(const Workload &work) const {
  return !last_iterations_ && work.iteration[Cost::host_steps] == 0 && work.iteration[Cost::observed_solvers] == 0;
}

// The iterations so far are lost, and the guess may be too high. So the rest must repay recording with room to spare.
bool CostModel::decides_to_restart(const Workload &work, double done, double remaining) {
  constexpr double margin = 1.5;
  const double all = std::min(done + remaining, work.most_iterations);
  const double gain = saving(work, all) - (done + 1) * stock_iteration(work);
  if (gain <= margin * (recording_seconds(work) + work.start_up_seconds)) return false;
  last_iterations_ = all;
  return true;
}

double CostModel::note_stock_solve(const Workload &work, double iterations) {
  const double forgone = std::max(saving(work, iterations) + (last_iterations_ ? saving_in_set_up(work) : 0), 0.0);
  last_iterations_ = iterations;
  forgone_seconds_ += forgone;
  return forgone;
}

void CostModel::note_recorded_solve(double iterations) {
  last_iterations_ = iterations;
  has_recorded_ = true;
}

const char *ReplayChoice::reason() const {
  switch (stage_) {
    case Stage::trying_stream: return "to time it once, as the graph is cut by host steps or must be patched";
    case Stage::graph: return "it measured faster than the stream";
    case Stage::stream: return "it measured faster than graphs";
    default: return nullptr;
  }
}

bool ReplayChoice::learns_from(bool was_one_unchanged_graph) const {
  return stage_ == Stage::trying_stream || (stage_ <= Stage::graph_untested && !was_one_unchanged_graph);
}

void ReplayChoice::note_solve(bool was_one_unchanged_graph, double seconds_an_iteration) {
  if (stage_ == Stage::cold) {
    stage_ = Stage::graph_untested;
  } else if (stage_ == Stage::graph_untested && !was_one_unchanged_graph) {
    graph_seconds_ = seconds_an_iteration;
    stage_ = Stage::trying_stream;
  } else if (stage_ == Stage::trying_stream) {
    stage_ = seconds_an_iteration < 0.95 * graph_seconds_ ? Stage::stream : Stage::graph;
  }
}

}  // namespace shellgraph
