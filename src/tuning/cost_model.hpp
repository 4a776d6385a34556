// How the backend `auto` decides. Every input is the same on all ranks, so every answer is too.
#pragma once

#include <optional>
#include "tuning/cost.hpp"

namespace shellgraph {

// One solve.
struct Workload {
  Cost iteration;  // Of the rank that has the most of each item.
  double global_rows = 0;
  bool stock_uses_gpu = false;
  bool has_new_values = true;        // Since this solver's last solve.
  bool has_operators_ready = false;  // Another solve has brought them to the device, and keeps them up to date.
  bool starts_with_residual = true;  // Which costs about one iteration.
  int ranks = 1;
  int ranks_taking_turns = 1;  // On one GPU, without MPS.
  double digits = 5;           // By which the residual must fall.
  double most_iterations = 10000;
  double start_up_seconds = 0;  // Of CUDA, less the time that earlier solves have lost by staying on the CPU.
};

// Whether an operator that PETSc applies on the CPU is faster as a host step than in the graph.
bool is_faster_as_host_step(const Cost &cost, double rows);

// Whether an incomplete factorization is faster on the device than on the CPU, with the copying that each needs.
bool is_factored_faster_on_device(double entries, double rows, double depth, double longest_row);

bool is_galerkin_product_faster_on_device(double fine_entries);

// What the device saves in parts of a set-up. `iteration` is the cost of the estimate's matrix and preconditioner.
Cost saving_of_factorization(double entries, double rows, double depth);
Cost saving_of_galerkin_product(double fine_entries);
Cost saving_of_estimate(const Cost &iteration);

// Chooses between stock PETSc and a recorded solve. The two round differently, so this goes by calibrated rates, which
// give the same choice run after run, and never by the clock.
class CostModel {
 public:
  static constexpr double cuda_start_up_seconds = 0.2;

  struct Choice {
    bool records;
    const char *reason;
  };
  Choice choose(const Workload &work) const;

  // A first solve's length is only guessed. If it turns out long in PETSc, it can be started again as a recorded one.
  bool may_restart(const Workload &work) const;
  // If this says yes, so does the next `choose`.
  bool decides_to_restart(const Workload &work, double done, double remaining);

  // Gives the seconds that a recorded solve would have saved.
  double note_stock_solve(const Workload &work, double iterations);
  void note_recorded_solve(double iterations);

 private:
  std::optional<double> last_iterations_;
  double forgone_seconds_ = 0;
  bool has_recorded_ = false;
};

// Chooses between graphs and the stream for one program. Both give the same bits, so this can go by the clock. A single
// graph that needs no patching always wins. In any other case each is timed once.
class ReplayChoice {
 public:
  bool uses_stream() const { return stage_ == Stage::trying_stream || stage_ == Stage::stream; }
  const char *reason() const;
  // False if the next call would change nothing, so that the ranks need not compare their times.
  bool learns_from(bool was_one_unchanged_graph) const;
  void note_solve(bool was_one_unchanged_graph, double seconds_an_iteration);

 private:
  enum class Stage { cold, graph_untested, trying_stream, graph, stream };

  Stage stage_ = Stage::cold;
  double graph_seconds_ = 0;
};

}  // namespace shellgraph
