#include "tuning/ledger.hpp"

#include <algorithm>
#include <utility>

namespace shellgraph {
namespace {

constexpr Choice replay_saves_time{true, "a replay saves time"};
constexpr Choice petsc_is_faster{false, "solves like this one are faster in PETSc"};

// The latest solve counts as much as all before it, so that one odd solve does not change the choice.
void follow(double &expected, double latest) { expected = (expected + latest) / 2; }

}  // namespace

Choice Ledger::choose(const Machine &machine, const Problem &problem, bool has_new_objects) {
  machine_ = machine;
  const Problem last = std::exchange(problem_, problem);
  if (last.rows != problem.rows || last.entries != problem.entries) iteration_.reset();
  if (has_new_objects) {
    needs_program_ = true;
    rent_ = 0;
  }
  if (!is_above_floor(machine, problem)) return {false, "the problem is too small"};
  // Stock loses just as much if it too uses the GPU.
  if (machine.ranks_take_turns && !problem.stock_uses_gpu) return {false, "ranks take turns on one GPU"};
  if (iteration_ && expected_saving() <= 0) return petsc_is_faster;
  if (!repays_crowded_start()) return {false, "starting CUDA in so many processes would not be repaid yet"};
  return needs_program_ ? rent_or_buy() : replay_saves_time;
}

// The promise allows for the start of CUDA in one or two processes on a GPU.
bool Ledger::repays_crowded_start() const {
  return machine_.crowd <= 2 || problem_.stock_uses_gpu || has_recorded_ ||
         forgone_ + expected_saving() >= machine_.crowd * machine_.rates.cuda_start;
}

// Nobody knows how many solves will follow. So programs are bought at once while their debt is negligible. After that,
// solves are left to PETSc until what they forgo would have paid for the next program, and for the debt too.
Choice Ledger::rent_or_buy() const {
  constexpr double negligible_seconds = 10e-3, negligible_share = 0.01;
  if (debt_ <= std::max(negligible_seconds, negligible_share * stock_seconds_)) return replay_saves_time;
  if (was_refused_) return {false, "the solver could not be recorded at the last attempts"};
  // The expectation starts as a guess, which is no reason to run further into debt.
  if (saving(std::min(expected_iterations_, latest_iterations_)) >= price()) return replay_saves_time;
  if (rent_ >= price() + debt_) return {true, "the solves so far would have repaid recording"};
  return {false, "the latest recordings have not been repaid"};
}

Choice Ledger::note_program(Iteration iteration, bool was_cached) {
  debt_ += price_of_program(machine_, problem_, was_cached);
  needs_program_ = was_refused_ = false;
  has_recorded_ = true;
  // The work of inner solves is known only after a solve.
  iteration.entries = std::max(iteration.entries, this->iteration().entries);
  iteration_ = iteration;
  const bool is_faster = recorded_seconds(machine_, problem_, iteration) < stock_seconds(machine_, problem_, iteration);
  return is_faster ? replay_saves_time : petsc_is_faster;
}

void Ledger::note_refusal() {
  debt_ += price_of_program(machine_, problem_, true);
  needs_program_ = was_refused_ = true;
}

void Ledger::note_stock_solve(double iterations) {
  rent_ = std::max(rent_ + saving(iterations), 0.0);
  forgone_ += saving(iterations);
  note_iterations(iterations);
}

void Ledger::note_recorded_solve(double iterations, double entries) {
  if (iteration_ && iterations > 0) follow(iteration_->entries, entries / iterations);
  debt_ = std::max(debt_ - saving(iterations), 0.0);
  rent_ = 0;
  note_iterations(iterations);
}

void Ledger::note_iterations(double iterations) {
  stock_seconds_ += iterations * stock_seconds(machine_, problem_, iteration());
  follow(expected_iterations_, latest_iterations_ = iterations);
}

double Ledger::saving(double iterations) const {
  const Iteration one = iteration();
  return iterations * (stock_seconds(machine_, problem_, one) - recorded_seconds(machine_, problem_, one)) -
         overhead_seconds(machine_, problem_);
}

}  // namespace shellgraph
