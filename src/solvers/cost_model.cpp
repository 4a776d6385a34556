#include "solvers/cost_model.hpp"

#include <algorithm>
#include <cmath>

namespace shellgraph {
namespace {

struct Cost {
  double fixed, an_entry;
  double operator()(double entries) const { return fixed + an_entry * entries; }
};

// In seconds, from the benchmark on an H100 and one CPU core. A preconditioner on the host costs all the same.
struct Rates {
  Cost cpu_iteration, stock_iteration, recorded_iteration;
  Cost recording, new_values;
  // Iterations a digit, for a cube with edges of one unknown; low, since a solve that proves short cannot be undone.
  Cost iterations;
};

constexpr Rates diagonal{{1e-6, 1.7e-9}, {115e-6, 13e-12}, {8e-6, 7e-12}, {2e-3, 4e-9}, {150e-6, 0.3e-9}, {1, 0.16}};
constexpr Rates factors{{1e-6, 6e-9}, {220e-6, 135e-12}, {30e-6, 145e-12}, {3e-3, 60e-9}, {100e-6, 16e-9}, {1, 0.05}};
constexpr Rates multigrid{{10e-6, 20e-9}, {700e-6, 85e-12}, {60e-6, 55e-12}, {4e-3, 40e-9}, {500e-6, 2e-9}, {1, 0}};
constexpr double stock_level = 1.5e-6, recorded_level = 0.75e-6;

constexpr double negligible_seconds = 5e-3;

Rates rates_of(const Workload &work) {
  using Kind = Workload::Preconditioner;
  Rates rates = work.preconditioner == Kind::factors     ? factors
                : work.preconditioner == Kind::multigrid ? multigrid
                                                         : diagonal;
  if (work.preconditioner == Kind::on_host) rates.iterations = multigrid.iterations;  // It may be as strong.
  rates.stock_iteration.fixed += stock_level * work.levels;
  rates.recorded_iteration.fixed += recorded_level * work.levels;
  return rates;
}

int host_steps(const Workload &work) {
  return (work.matrix_is_on_host ? 1 : 0) + (work.preconditioner == Workload::Preconditioner::on_host ? 1 : 0);
}

double stock_iteration(const Workload &work) {
  const Rates rate = rates_of(work);
  return (work.stock_uses_gpu ? rate.stock_iteration : rate.cpu_iteration)(work.entries);
}

// Stock loses as much where it too uses the GPU.
double turns_an_iteration(const Workload &work) {
  if (work.ranks_taking_turns == 1 || work.stock_uses_gpu) return 0;
  const int exchanges = work.preconditioner == Workload::Preconditioner::multigrid ? 20 : 3;
  return (exchanges + host_steps(work)) * work.ranks_taking_turns;
}

double saving(const Workload &work, double iterations) {
  constexpr Cost solve{70e-6, 0}, solve_with_host_objects{150e-6, 2.8e-9}, conversion{0, 30e-9};
  constexpr double host_step = 35e-6, copies_a_row = 2e-9, exchanges = 10e-6, turn = 130e-6;
  const Rates rate = rates_of(work);
  const double iteration = rate.recorded_iteration(work.entries) + (work.ranks > 1 ? exchanges : 0) +
                           turn * turns_an_iteration(work) +
                           host_steps(work) * (host_step + (work.stock_uses_gpu ? 0 : copies_a_row * work.rows));
  return (iterations + 1) * (stock_iteration(work) - iteration) -
         (work.stock_uses_gpu ? solve : solve_with_host_objects)(work.entries) -
         (work.has_new_values ? rate.new_values(work.entries) : 0) -
         (work.matrix_is_converted ? conversion(work.entries) : 0);
}

}  // namespace

// How many solves will follow is not known. A dear recording waits until it would have paid, which is never worse than
// twice the better choice; but a second solve with the same matrix is taken as the sign of many.
CostModel::Choice CostModel::choose(const Workload &work) const {
  constexpr double many = 50;
  const double edge = std::cbrt(work.rows * work.ranks);
  const double guess = std::min(work.digits * rates_of(work).iterations(edge), work.most_iterations);
  const double gain = saving(work, last_iterations_.value_or(guess));
  if (gain <= 0 && turns_an_iteration(work) > 0) return {false, "ranks take turns on one GPU, so the CPU is faster"};
  if (gain <= 0) return {false, "a solve this small or short is faster in PETSc"};
  const double recording =
      has_recorded_ ? 0 : rates_of(work).recording(work.entries) / (work.has_new_values ? 1 : many);
  if (recording + work.start_up_seconds <= negligible_seconds)
    return {true, "a replay saves time, and recording costs little"};
  if (gain < work.start_up_seconds) return {false, "the solves so far would not repay starting CUDA"};
  if (forgone_seconds_ + gain < recording) return {false, "the solves so far would not repay recording"};
  return {true, "the solves repay recording"};
}

double CostModel::note_stock_solve(const Workload &work, double iterations) {
  const double forgone = std::max(saving(work, iterations), 0.0);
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
