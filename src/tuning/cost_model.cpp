#include "tuning/cost_model.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "runtime/hash.hpp"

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

// A whole run may lose 5 ms, or a tenth of stock's time. Less is planned, since both times are estimates.
constexpr double negligible_seconds = 3.5e-3, negligible_share = 0.07;

double seconds_of(const Cost &cost, const Rates &rates) {
  return std::inner_product(rates.begin(), rates.end(), cost.items.begin(), 0.0);
}

// A pass over entries waits for memory, unless the GPU's arithmetic is very slow. A chain of small steps follows the
// clock. Calls and waits are the host's work.
Rates for_gpu(Rates rates, const Slowdown &gpu) {
  constexpr double share_of_arithmetic = 0.03;
  for (const Cost::Item item : {Cost::matrix_entries, Cost::vector_entries, Cost::triangle_entries})
    rates[item] *= std::max(gpu.memory, share_of_arithmetic * gpu.arithmetic);
  for (const Cost::Item item : {Cost::kernels, Cost::levels}) rates[item] *= gpu.clock;
  return rates;
}

// Stock loses just as much if it too uses the GPU.
bool loses_by_taking_turns(const Workload &work) { return work.ranks_taking_turns > 1 && !work.stock_uses_gpu; }

double recorded_iteration(const Workload &work) {
  constexpr double host_step = 35e-6, copy_of_entry = 2e-9, exchange = 3.3e-6, turn = 130e-6;
  const Cost &cost = work.iteration;
  const double an_exchange =
      (work.ranks > 1 ? exchange : 0) + (loses_by_taking_turns(work) ? turn * work.ranks_taking_turns : 0);
  return seconds_of(cost, for_gpu(recorded, work.gpu)) + an_exchange * cost[Cost::exchanges] +
         host_step * cost[Cost::host_steps] + (work.stock_uses_gpu ? 0 : copy_of_entry * cost[Cost::host_step_entries]);
}

double stock_iteration(const Workload &work) {
  if (!work.stock_uses_gpu) return seconds_of(work.iteration, on_cpu);
  return seconds_of(work.iteration, for_gpu(stock_on_gpu, work.gpu)) +
         2e-9 * work.iteration[Cost::entries_on_cpu_in_stock];
}

double applications(const Workload &work, double iterations) {
  return iterations + (work.starts_with_residual ? 1 : 0);
}

double update_seconds(const Workload &work) {
  return 120e-6 + work.iteration[Cost::update_seconds] + work.gpu.arithmetic * work.iteration[Cost::arithmetic_seconds];
}

double saving(const Workload &work, double iterations) {
  const Cost &cost = work.iteration;
  // With host objects, the vectors cross to the GPU and back, and each matrix is searched for changes.
  const double a_solve =
      work.stock_uses_gpu ? 70e-6 : 150e-6 + 4e-9 * work.global_rows / work.ranks + 2e-9 * cost[Cost::searched_entries];
  const double new_values = work.has_new_values && !work.has_operators_ready ? update_seconds(work) : 0;
  return applications(work, iterations) * (stock_iteration(work) - recorded_iteration(work)) - a_solve - new_values -
         30e-9 * cost[Cost::converted_entries] + cost[Cost::download_seconds];
}

// The set-up for new objects is always PETSc's.
double saving_in_set_up(const Workload &work) {
  if (!work.has_set_up || work.has_new_objects || work.has_operators_ready) return 0;
  return work.iteration[work.stock_uses_gpu ? Cost::saved_from_gpu_set_up : Cost::saved_from_cpu_set_up];
}

double stock_set_up(const Workload &work) {
  constexpr double share_for_new_values = 0.1;
  if (!work.has_set_up || work.has_operators_ready) return 0;
  const double first = work.iteration[work.stock_uses_gpu ? Cost::first_gpu_set_up : Cost::first_cpu_set_up];
  return work.has_new_objects ? first : std::max(share_for_new_values * first, saving_in_set_up(work));
}

}  // namespace

double stock_seconds(const Workload &work, double iterations) {
  return stock_set_up(work) + applications(work, iterations) * stock_iteration(work);
}

double saved_seconds(const Workload &work, double iterations) {
  return saving(work, iterations) + saving_in_set_up(work);
}

double recording_seconds(const Workload &work) { return 1.8e-3 + work.iteration[Cost::recording_seconds]; }

// The patterns are hashed, and the preconditioner is compared with PETSc's again.
double reuse_seconds(const Workload &work) { return 0.1e-3 + 0.5 * work.iteration[Cost::recording_seconds]; }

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
  cost[Cost::saved_from_gpu_set_up] = 0.5e-9 * fine_entries;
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

void CostModel::begin_solve(const Workload &work) {
  if (work.has_new_values) has_values_ = false;
  has_passing_structure_ = false;
  if (!work.has_new_objects) return;
  has_program_ = false;
  // These items do not depend on how many iterations inner solvers have taken.
  const std::uint64_t shape = Hash()
                                  .add(work.global_rows)
                                  .add(work.pattern_mark)
                                  .add(work.iteration[Cost::searched_entries])
                                  .add(work.iteration[Cost::recording_seconds])
                                  .value();
  const bool has_same_shape = std::exchange(shape_, shape) == shape;
  has_passing_structure_ = was_last_program_new_ && !has_same_shape && !has_recorded_shape();
  if (has_same_shape && cache_may_help(work)) return;
  stock_solves_ = 0;
  forgone_seconds_ = 0;
}

bool CostModel::has_recorded_shape() const {
  return std::find(recorded_shapes_.begin(), recorded_shapes_.end(), shape_) != recorded_shapes_.end();
}

// A few misses are usual, since two matrices that exist side by side need a program each.
bool CostModel::cache_may_help(const Workload &work) const {
  constexpr int most_misses = 2;
  return cache_misses_ <= most_misses && work.iteration[Cost::host_steps] == 0;
}

double CostModel::price_of(const Workload &work, bool needs_recording) const {
  if (work.has_operators_ready) return 0;
  // A program that serves only one solve must pay even on a CPU that is three times as fast as the modelled one.
  const double margin = has_passing_structure_ && !work.stock_uses_gpu ? 3 : 1;
  const double program = needs_recording ? margin * recording_seconds(work) : has_program_ ? 0 : reuse_seconds(work);
  // Values that are new in this solve count against its saving instead.
  return program + (has_values_ || work.has_new_values ? 0 : update_seconds(work));
}

// Different patterns may have the same sizes, so this counts on the cache only after it has helped.
double CostModel::expected_price(const Workload &work) const {
  return price_of(work, !has_program_ && !(has_recorded_shape() && has_found_program_));
}

// The device takes part in a set-up only once there is a program.
double CostModel::saved_now(const Workload &work, double iterations) const {
  return has_program_ ? saved_seconds(work, iterations) : saving(work, iterations);
}

double CostModel::expected_iterations(const Workload &work) const {
  const double guess = guess_iterations(work.iteration, work.digits, work.global_rows, work.most_iterations);
  return std::min(last_iterations_.value_or(guess), work.most_iterations);
}

// It is not known how many solves will follow. So a program is made as soon as the run could end with this solve and
// still have lost next to nothing. After some solves there are likely to be more, and it is also made once the time
// lost in stock solves equals its price. That rent-or-buy rule costs at most twice the optimum.
CostModel::Choice CostModel::choose(const Workload &work, const Account &account) const {
  constexpr int solves_before_rent_or_buy = 8;
  const double iterations = expected_iterations(work), saved = saved_seconds(work, iterations);
  if (saved <= 0 && loses_by_taking_turns(work)) return {false, "ranks take turns on one GPU, so the CPU is faster"};
  if (saved <= 0) return {false, "a solve this small or short is faster in PETSc"};
  const double price = expected_price(work), gain = saved_now(work, iterations) - price - work.start_up_seconds;
  if (work.start_up_seconds > 0 && gain < 0) return {false, "this solve would not repay waiting for CUDA to start"};
  if (price == 0 || gain >= 0) return {true, "a replay saves time"};
  const double allowed =
      std::max(negligible_seconds, negligible_share * (account.stock + stock_seconds(work, iterations)));
  if (solves_to_wait_ <= 0 && account.gained + gain >= -allowed)
    return {true, "a replay saves time, and recording costs little"};
  if (stock_solves_ >= solves_before_rent_or_buy && forgone_seconds_ + gain >= 0)
    return {true, "the solves so far would have repaid recording"};
  if (solves_to_wait_ > 0) return {false, "the latest recordings have not been repaid"};
  return {false, "the solves so far would not repay recording"};
}

bool CostModel::may_restart(const Workload &work) {
  return work.has_new_objects && work.iteration[Cost::host_steps] == 0 && work.iteration[Cost::observed_solvers] == 0;
}

// The iterations so far are lost, and the guess may be too high. So the rest must repay recording with room to spare.
bool CostModel::decides_to_restart(const Workload &work, double done, double remaining) {
  constexpr double margin = 1.5;
  const double all = std::min(done + remaining, work.most_iterations);
  const double gain = saving(work, all) - (done + 1) * stock_iteration(work);
  if (gain <= margin * (expected_price(work) + work.start_up_seconds)) return false;
  last_iterations_ = all;
  return true;
}

double CostModel::note_stock_solve(const Workload &work, double iterations, Account &account) {
  const double for_new_objects = cache_may_help(work) ? reuse_seconds(work) : recording_seconds(work);
  const double forgone = saved_seconds(work, iterations) - (work.has_new_objects ? for_new_objects : 0);
  last_iterations_ = iterations;
  ++stock_solves_;
  solves_to_wait_ = std::max(solves_to_wait_ - 1, 0.0);
  forgone_seconds_ = std::max(forgone_seconds_ + forgone, 0.0);
  if (!work.has_operators_ready) account.stock += stock_seconds(work, iterations);
  return forgone;
}

void CostModel::note_recorded_solve(const Workload &work, double iterations, bool has_new_program, Account &account) {
  last_iterations_ = iterations;
  if (work.has_operators_ready) return;  // The solve is part of a set-up, whose time is counted with the next one.
  const double price = price_of(work, has_new_program), gain = saved_now(work, iterations) - price;
  account.stock += stock_seconds(work, iterations);
  account.gained += gain - work.start_up_seconds;
  stock_solves_ = 0;
  forgone_seconds_ = 0;

  if (!has_recorded_shape()) {
    std::rotate(recorded_shapes_.begin(), recorded_shapes_.end() - 1, recorded_shapes_.end());
    recorded_shapes_.front() = shape_;
  } else if (!has_program_) {
    has_found_program_ = !has_new_program;
    cache_misses_ = has_new_program ? cache_misses_ + 1 : 0;
  }
  has_program_ = has_values_ = true;
  was_last_program_new_ = has_new_program;

  // Each bet that is not repaid doubles the wait before the next.
  if (price > 0 && gain < 0) {
    debt_seconds_ = -gain;
    solves_to_wait_ = std::exp2(++open_bets_) - 2;
  } else if ((debt_seconds_ -= gain) <= 0) {
    open_bets_ = 0;
    debt_seconds_ = solves_to_wait_ = 0;
  }
}

// Either this solve outlasts the start, or the program has shown that it solves again and again.
bool CudaStart::is_worth_beginning(double stock, double saved) const {
  constexpr int fewest_solves = 4;
  constexpr double least_forgone = 30e-3;
  return !has_begun_ && saved > 0 &&
         (stock >= seconds || (losing_solves_ >= fewest_solves && forgone_ >= least_forgone));
}

void CudaStart::note_stock_solve(double stock, double forgone) {
  if (has_begun_) left_ = std::max(left_ - stock, 0.0);
  forgone_ = std::max(forgone_ + forgone, 0.0);
  losing_solves_ += forgone > 0 ? 1 : 0;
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
