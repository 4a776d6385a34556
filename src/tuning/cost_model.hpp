// How the backend `auto` decides. Every input is the same on all ranks, so every answer is too.
#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "tuning/cost.hpp"

namespace shellgraph {

// One solve.
struct Workload {
  Cost iteration;  // Of the rank that has the most of each item.
  double global_rows = 0;
  double pattern_mark = 0;  // Tells apart most patterns that have the same sizes. Zero if there is none.
  bool stock_uses_gpu = false;
  bool has_new_values = true;   // Since this solver's last solve.
  bool has_new_objects = true;  // The solver, a matrix or a pattern is new, so the last solve's program does not fit.
  bool has_set_up = true;       // False if the preconditioner is kept for new values.
  bool has_operators_ready = false;  // Another solve has brought them to the device, and keeps them up to date.
  bool starts_with_residual = true;  // Which costs about one iteration.
  int ranks = 1;
  int ranks_taking_turns = 1;  // On one GPU, without MPS.
  double digits = 5;           // By which the residual must fall.
  double most_iterations = 10000;
  double start_up_seconds = 0;  // For which a recorded solve would have to wait until CUDA has started.
  Slowdown gpu;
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

// The modelled times of a solve. Stock's includes the set-up before it.
double stock_seconds(const Workload &work, double iterations);
// What a replay saves, if the program is ready.
double saved_seconds(const Workload &work, double iterations);
// What it takes to get the program ready: by recording it, or by finding it in the cache.
double recording_seconds(const Workload &work);
double reuse_seconds(const Workload &work);

// The modelled seconds of all solves so far.
struct Account {
  double stock = 0;   // If all had been left to PETSc.
  double gained = 0;  // Against that. It is negative while recordings have not been repaid.
};

// Chooses between stock PETSc and a recorded solve, for one solver and those like it that follow. The two round
// differently, so this goes by calibrated rates, which give the same choice run after run, and never by the clock.
class CostModel {
 public:
  struct Choice {
    bool records;
    const char *reason;
  };
  // Call this once for each solve, before the others.
  void begin_solve(const Workload &work);
  Choice choose(const Workload &work, const Account &account) const;
  double expected_iterations(const Workload &work) const;

  // A first solve's length is only guessed. If it turns out long in PETSc, it can be started again as a recorded one.
  static bool may_restart(const Workload &work);
  // If this says yes, so does the next `choose`.
  bool decides_to_restart(const Workload &work, double done, double remaining);

  // Gives the seconds that a recorded solve would have saved, which may be negative.
  double note_stock_solve(const Workload &work, double iterations, Account &account);
  void note_recorded_solve(const Workload &work, double iterations, bool has_new_program, Account &account);

 private:
  bool has_recorded_shape() const;
  bool cache_may_help(const Workload &work) const;
  // What it takes to get ready for this solve, beyond what each solve takes.
  double price_of(const Workload &work, bool needs_recording) const;
  double expected_price(const Workload &work) const;
  double saved_now(const Workload &work, double iterations) const;

  std::optional<double> last_iterations_;
  bool has_program_ = false, has_values_ = false;  // On the device, for the current objects.

  // Solves with the same sizes are taken to have the same structure, unless the cache keeps showing otherwise.
  std::uint64_t shape_ = 0;
  std::array<std::uint64_t, 8> recorded_shapes_{};  // The latest comes first.
  int cache_misses_ = 0;                            // In a row.
  bool has_found_program_ = false;                  // In the cache, at the last try.

  bool was_last_program_new_ = false;   // The latest recorded solve could not reuse a program.
  bool has_passing_structure_ = false;  // Each solve seems to bring a structure that will not come again.

  // Since the last solve that was recorded, or that had another structure.
  int stock_solves_ = 0;
  double forgone_seconds_ = 0;

  // A bet is a recorded solve that does not repay its own price.
  int open_bets_ = 0;          // Since the last one that was repaid.
  double debt_seconds_ = 0;    // Of the last bet.
  double solves_to_wait_ = 0;  // Before the next one.
};

// What the solves on one communicator leave for later ones.
struct History {
  Account account;
  Slowdown gpu;
  std::map<std::uint64_t, CostModel> models;  // The latest one for each kind of solver.
};

// CUDA's start in the background, for a program whose objects are on the host. It takes longer than many a program's
// solves, and the program cannot end before it is over. It is modelled as progressing with the stock solves.
class CudaStart {
 public:
  static constexpr double seconds = 0.25;

  double seconds_left() const { return left_; }
  // Before a stock solve, given its expected time and what a replay would save.
  bool is_worth_beginning(double stock, double saved) const;
  void begin() { has_begun_ = true; }
  bool has_begun() const { return has_begun_; }
  void note_stock_solve(double stock, double forgone);

 private:
  double left_ = seconds, forgone_ = 0;
  int losing_solves_ = 0;
  bool has_begun_ = false;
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
