#include "tuning/cost_model.hpp"

#include <algorithm>

namespace shellgraph {
namespace {

// Each rank does its part at a core's rate, until the ranks of a node have used up its memory's bandwidth.
double seconds_on_host(const Machine &machine, double entries, double core_rate) {
  return entries * std::max(core_rate / machine.ranks, machine.rates.node_entry * machine.crowd / machine.nodes);
}

double seconds_on_gpus(const Machine &machine, const Iteration &iteration, double latency_of_object) {
  constexpr double triangles = 2;
  return machine.crowd * (latency_of_object * iteration.objects + triangles * iteration.sweep_seconds +
                          machine.rates.gpu_entry * iteration.entries / machine.gpus);
}

// Of one vector, to the GPUs and back.
double copy_seconds(const Machine &machine, const Problem &problem) {
  if (problem.stock_uses_gpu) return 0;
  return problem.rows * std::max(machine.rates.core_copy / machine.ranks, machine.rates.link_copy / machine.gpus) +
         machine.rates.time_slice * (machine.crowd - 1);
}

}  // namespace

// The preconditioner counts as a second product.
Iteration Iteration::typical_of(const Problem &problem) {
  constexpr double vector_passes = 10, solver_preconditioner_and_matrix = 3;
  return {2 * problem.entries + vector_passes * problem.rows, solver_preconditioner_and_matrix};
}

double stock_seconds(const Machine &machine, const Problem &problem, const Iteration &iteration) {
  return problem.stock_uses_gpu ? seconds_on_gpus(machine, iteration, machine.rates.stock_gpu_object)
                                : seconds_on_host(machine, iteration.entries, machine.rates.core_entry);
}

double recorded_seconds(const Machine &machine, const Problem &problem, const Iteration &iteration) {
  return seconds_on_gpus(machine, iteration, machine.rates.recorded_object) +
         iteration.host_steps * (machine.rates.host_step + copy_seconds(machine, problem));
}

double overhead_seconds(const Machine &machine, const Problem &problem) {
  const double checked = problem.stock_uses_gpu ? 0 : problem.entries;
  return machine.rates.solve + copy_seconds(machine, problem) +
         seconds_on_host(machine, checked, machine.rates.core_checksum);
}

// To find a program in the cache, the patterns are hashed and the preconditioner is compared with PETSc's again.
double price_of_program(const Machine &machine, const Problem &problem, bool is_cached) {
  constexpr double share_if_cached = 0.2;
  const double recording = machine.rates.recording + machine.rates.recording_entry * problem.entries / machine.gpus;
  return is_cached ? share_if_cached * recording : recording;
}

bool is_above_floor(const Machine &machine, const Problem &problem) {
  constexpr double least_gain = 5;
  const Iteration typical = Iteration::typical_of(problem);
  return problem.stock_uses_gpu ||
         stock_seconds(machine, problem, typical) >= least_gain * machine.rates.recorded_object * typical.objects;
}

bool are_factors_applied_faster_on_host(double entries, double rows, double depth) {
  constexpr double a_level = 1e-6;  // In both triangles.
  constexpr Rates rates;
  return rates.host_step + rates.core_copy * rows + rates.core_entry * entries < a_level * depth;
}

// On the CPU, an entry takes a number of operations that grows with the length of its row.
static double seconds_to_factor_on_cpu(double entries, double rows) {
  return entries * (6e-9 + 0.15e-9 * entries / std::max(rows, 1.0));
}

// On the device the rows of a level are eliminated side by side.
static double latency_of_factoring(double depth, double longest_row) {
  return 80e-6 + 4e-6 * depth + 2e-6 * longest_row;
}

bool is_factored_faster_on_device(double entries, double rows, double depth, double longest_row) {
  return seconds_to_factor_on_cpu(entries, rows) > latency_of_factoring(depth, longest_row);
}

// A member that factors must also translate the result and hand it over. The device's throughput counts here, since it
// does the work of all members.
bool is_team_factored_faster_on_device(double entries, double entries_of_team, double rows, double depth,
                                       double longest_row) {
  constexpr double translating = 5e-9, handing_over = 0.2e-9, cores_in_a_gpu = 30;
  const double on_cpu = seconds_to_factor_on_cpu(entries, rows);
  return on_cpu + translating * entries + handing_over * entries_of_team >
         latency_of_factoring(depth, longest_row) + on_cpu * entries_of_team / std::max(entries, 1.0) / cores_in_a_gpu;
}

bool are_blocks_iterated_faster_on_host(double blocks, double entries_of_rank) {
  constexpr double latency_of_iteration = 100e-6, passes = 3;  // The matrix, the preconditioner, and the vectors.
  constexpr Rates rates;
  const double entries = passes * entries_of_rank;
  return rates.host_step + rates.core_entry * entries < blocks * (latency_of_iteration + rates.gpu_entry * entries);
}

bool is_first_product_faster_on_device(double left_entries) {
  constexpr double entry_on_cpu = 50e-9, latency_on_device = 4e-3;
  return entry_on_cpu * left_entries > latency_on_device;
}

bool is_galerkin_product_faster_on_device(double fine_entries) {
  constexpr double entry_on_cpu = 30e-9, latency_on_device = 0.5e-3;
  return entry_on_cpu * fine_entries > latency_on_device;
}

}  // namespace shellgraph
