// Chooses between PETSc and a recorded solve. The two round differently, so this goes by the cost model and never by
// the clock. Every input is the same on all ranks and in every run, and so is every answer.
#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "tuning/cost_model.hpp"

namespace shellgraph {

struct Choice {
  bool records;
  const char *reason;
};

// The solves of one solver, and of those like it before.
class Ledger {
 public:
  // Starts each solve. Objects are new if the solver, a matrix or a pattern differs from the last solve's.
  Choice choose(const Machine &machine, const Problem &problem, bool has_new_objects);

  // Whether the current objects have not been read yet.
  bool needs_program() const { return needs_program_; }
  // Pays for a program. It shows what an iteration consists of, which may still speak against it.
  Choice note_program(Iteration iteration, bool was_cached);
  // The solver has been read in vain.
  void note_refusal();
  bool was_refused() const { return was_refused_; }

  void note_stock_solve(double iterations);
  // `entries` is the work of the whole solve, with that of its inner solves.
  void note_recorded_solve(double iterations, double entries);

  // Modelled seconds.
  double expected_saving() const { return saving(expected_iterations_); }
  double price() const { return price_of_program(machine_, problem_, false); }
  double debt() const { return debt_; }

 private:
  Iteration iteration() const { return iteration_.value_or(Iteration::typical_of(problem_)); }
  double saving(double iterations) const;
  bool repays_crowded_start() const;
  Choice rent_or_buy() const;
  void note_iterations(double iterations);

  Machine machine_;
  Problem problem_;
  std::optional<Iteration> iteration_;  // Of the last program for a problem of these sizes.
  double expected_iterations_ = 30;
  double latest_iterations_ = 0;
  bool needs_program_ = true;
  bool was_refused_ = false;
  double stock_seconds_ = 0;  // Of all solves so far, had they been left to PETSc.
  double forgone_ = 0;        // What recording all of them would have saved.
  bool has_recorded_ = false;
  double debt_ = 0;  // The prices of programs that replays have not repaid.
  double rent_ = 0;  // What a program for the current objects would have saved so far.
};

// What the solves on one communicator leave for later ones.
struct History {
  struct Placement {
    Machine machine;
    bool knows_gpus = false;  // Some of the machine shows only once CUDA has started.
  };

  std::map<int, Placement> placements;      // By the number of owners.
  std::map<std::uint64_t, Ledger> ledgers;  // The latest one for each kind of solver.
};

}  // namespace shellgraph
