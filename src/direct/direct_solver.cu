#include <cmath>
#include <cstring>

#include "direct/direct_solver.hpp"
#include "kernels/arrays.hpp"
#include "kernels/atomics.hpp"
#include "kernels/comparison.hpp"
#include "kernels/launch.hpp"

namespace shellgraph {
namespace {

// Refinement aims at a small componentwise backward error, max |r| / (|A| |x| + |b|). Where x is all but zero, rounding
// can keep that out of reach. So what decides is the error relative to the row's norm times the largest entry of x,
// which is what a stable elimination promises.
constexpr Real wanted_error = 8 * epsilon, accepted_error = 64 * epsilon;
constexpr int most_passes = 10;

// The largest of numbers that are not negative, which have the same order as their bits. NaN counts as infinity.
struct RunningMaximum {
  static constexpr int slots = 16;  // Atomic operations on one word take turns.
  Word64 bits[slots];

  SG_HD void raise_to(Real number, Index thread) {
    const double value = std::isnan(number) ? INFINITY : number;
    Word64 new_bits = 0;
    memcpy(&new_bits, &value, sizeof(new_bits));
    if (new_bits > bits[thread % slots]) atomic_max(bits[thread % slots], new_bits);
  }
  SG_HD Real value() const {
    Word64 largest = 0;
    for (const Word64 word : bits) largest = larger(largest, word);
    double value = 0;
    memcpy(&value, &largest, sizeof(value));
    return static_cast<Real>(value);
  }
};

// In the terms of the equilibrated system.
struct Refinement {
  RunningMaximum right_hand_side;
  RunningMaximum correction, componentwise_error, rowwise_error;  // Of the present pass.
  Real previous_error;
  Real relative_correction, largest_solution;  // Of the first column, after the last pass.
  int passes;
  bool is_accurate;
};

// The work solves for so many columns, from the system's right-hand side into its solution.
struct RefinedSystem {
  DirectSystem system;
  Equilibrated scaled;
  std::shared_ptr<ForeignWork> work;
  int columns = 1;
};

// Records x = A⁻¹ b, where x may be b.
const Refinement *record_refined_solve(Program &program, const RefinedSystem &refined, int least_passes,
                                       const Scalar *b, Scalar *x) {
  const int columns = refined.columns;
  const Index rows = refined.system.rows, size = rows * columns;
  const CsrPattern pattern = refined.system.pattern;
  const Equilibrated scaled = refined.scaled;
  const Scalar *correction = refined.system.solution;
  Scalar *residual = refined.system.right_hand_side;
  auto *scaled_b = program.allocate<Scalar>(size), *scaled_x = program.allocate<Scalar>(size);
  auto *solutions = program.allocate<RunningMaximum>(columns);
  auto *state = program.allocate<Refinement>();
  const Condition goes_on = program.new_condition();
  const Real faint = std::sqrt(epsilon);

  once(program, [=] SG_HD() {
    *state = {};
    for (int column = 0; column < columns; ++column) solutions[column] = {};
    goes_on.set(true);
  });
  for_each(program, size, [=] SG_HD(Index i) {
    residual[i] = scaled_b[i] = scaled.row_scales[i % rows] * b[i];
    scaled_x[i] = 0;
    state->right_hand_side.raise_to(magnitude(b[i]), i);
  });
  program.loop(goes_on, [&] {
    program.foreign(refined.work);
    for_each(program, size, [=] SG_HD(Index i) {
      scaled_x[i] += correction[i];
      solutions[i / rows].raise_to(magnitude(scaled_x[i]), i);
      state->correction.raise_to(magnitude(correction[i]), i);
    });
    for_each(program, size, [=] SG_HD(Index i) {
      const Index row = i % rows;
      Scalar r = scaled_b[i];
      Real terms = magnitude(r), row_norm = 0;
      for (Index k = pattern.starts[row]; k < pattern.starts[row + 1]; ++k) {
        const Scalar term = scaled.values[k] * scaled_x[i - row + pattern.columns[k]];
        r -= term;
        terms += magnitude(term);
        row_norm += magnitude(scaled.values[k]);
      }
      residual[i] = r;
      const Real bound = row_norm * solutions[i / rows].value();
      state->componentwise_error.raise_to(quotient_or_zero(magnitude(r), terms + faint * bound), i);
      state->rowwise_error.raise_to(quotient_or_zero(magnitude(r), terms + bound), i);
    });
    once(program, [=] SG_HD() {
      const Real error = state->componentwise_error.value();
      const int passes = ++state->passes;
      const bool is_good_enough = state->rowwise_error.value() <= accepted_error;
      const bool gains = passes == 1 || error < state->previous_error / 2 || !is_good_enough;
      const bool has_more_to_do = passes < least_passes || (error > wanted_error && gains);
      goes_on.set(has_more_to_do && passes < most_passes && std::isfinite(error));
      // No solver can do anything for a right-hand side that is not finite.
      const bool is_hopeless = columns == 1 && !std::isfinite(state->right_hand_side.value());
      state->is_accurate = (is_good_enough || is_hopeless) && *scaled.flaw == Flaw::none;
      state->largest_solution = solutions->value();
      state->relative_correction = quotient_or_zero(state->correction.value(), state->largest_solution);
      state->previous_error = error;
      state->correction = state->componentwise_error = state->rowwise_error = {};
      for (int column = 0; column < columns; ++column) solutions[column] = {};
    });
  });
  for_each(program, size, [=] SG_HD(Index i) {
    x[i] = state->is_accurate ? scaled.column_scales[i % rows] * scaled_x[i] : Scalar(INFINITY);
  });
  return state;
}

// A small backward error does not show a singular matrix, since the solution is then huge. But refinement does: each
// pass adds as much again.
void record_trial(Program &program, const RefinedSystem &refined, Scalar *vector) {
  constexpr Real largest_last_correction = 1e-3, largest_growth = 0.1 / epsilon;
  const Equilibrated scaled = refined.scaled;
  // After equilibration, its entries lie between -1 and 1.
  for_each(program, refined.system.rows, [=] SG_HD(Index i) { vector[i] = noise(1, i) / scaled.row_scales[i]; });
  const Refinement *trial = record_refined_solve(program, refined, 2, vector, vector);
  once(program, [=] SG_HD() {
    if (!trial->is_accurate) {
      if (*scaled.flaw == Flaw::none) *scaled.flaw = Flaw::inaccurate;
    } else if (trial->relative_correction > largest_last_correction || trial->largest_solution > largest_growth) {
      *scaled.flaw = Flaw::singular;
    }
  });
}

std::unique_ptr<Executor> executor_of(const DevicePtr &device, const std::function<void(Program &)> &record,
                                      Executor::Use use = Executor::Use::repeated) {
  const auto program = std::make_shared<Program>(device);
  record(*program);
  return std::make_unique<Executor>(program, use);
}

// The program solves in place.
bool solve_through(Executor &program, const DevicePtr &device, Buffer<Scalar> &vector, const bool *is_accurate,
                   const Scalar *b, Scalar *x) {
  vector.upload(b);
  program.run(device->stream());
  program.finish();
  if (!read_one(*device, is_accurate)) return false;
  device->copy(x, vector.data(), vector.size() * sizeof(Scalar));
  return true;
}

}  // namespace

DirectSolver::DirectSolver(const DevicePtr &device, MatrixKind kind, Index rows, CsrPattern pattern,
                           const MakeFactors &make_factors)
    : pattern_(device, rows, pattern),
      values_(device, pattern_.entries()),
      residual_(device, rows),
      correction_(device, rows),
      vector_(device, rows),
      row_scales_(device, rows),
      column_scales_(device, rows),
      flaw_(device, 1),
      system_{device,
              kind,
              rows,
              pattern_.entries(),
              pattern_.view(),
              values_.data(),
              residual_.data(),
              correction_.data()},
      equilibrated_{values_.data(), row_scales_.data(), column_scales_.data(), flaw_.data()},
      factors_(make_factors(system_)),
      equilibration_(
          executor_of(device, [&](Program &program) { record_equilibration(program, system_, equilibrated_); })) {}

void DirectSolver::run_and_require_no_flaw(Executor &program) const {
  program.run(device()->stream());
  program.finish();
  switch (read_one(*device(), flaw_.data())) {
    case Flaw::none: return;
    case Flaw::not_finite: throw Unsolvable{"it has an entry that is not finite"};
    case Flaw::not_symmetric: throw Unsolvable{"Cholesky was asked for, but it is not symmetric"};
    case Flaw::inaccurate: throw Unsolvable{"it is singular or needs other pivots"};
    case Flaw::singular: throw Unsolvable{"it is singular to working precision"};
  }
}

void DirectSolver::factor() {
  run_and_require_no_flaw(*equilibration_);
  factors_->factor();
  ++factorizations_;
  // Only now is it known whether a graph can hold the factors' solve.
  if (!trial_) {
    trial_ = executor_of(device(), [&](Program &program) {
      record_trial(program, {system_, equilibrated_, factors_}, vector_.data());
    });
  }
  run_and_require_no_flaw(*trial_);
}

void DirectSolver::factor(const Scalar *values) {
  values_.upload(values);
  factor();
}

std::function<void()> DirectSolver::renewal_from(const Scalar *values) {
  const std::shared_ptr<Executor> renewal = executor_of(device(), [&](Program &program) {
    record_equilibration(program, system_, equilibrated_);
    program.foreign(factors_->replayed_factorization());
    record_trial(program, {system_, equilibrated_, factors_}, vector_.data());
  });
  const auto take_values = [device = device(), values, to = values_.data(), size = values_.size()] {
    device->start_copy(to, values, size * sizeof(Scalar), device->stream());
  };
  take_values();
  run_and_require_no_flaw(*renewal);
  return [device = device(), take_values, renewal] {
    take_values();
    renewal->run(device->stream());
  };
}

bool DirectSolver::solve(const Scalar *b, Scalar *x, int columns) {
  if (columns == 1) {
    if (!single_solve_) {
      single_solve_ = executor_of(device(), [&](Program &program) {
        is_single_solve_accurate_ = record(program, vector_.data(), vector_.data());
      });
    }
    return solve_through(*single_solve_, device(), vector_, is_single_solve_accurate_, b, x);
  }
  const std::size_t size = static_cast<std::size_t>(rows()) * columns;
  Buffer<Scalar> vectors(device(), size);
  const bool *is_accurate = nullptr;
  const auto record_columns = [&](Program &program) {
    DirectSystem wide = system_;
    wide.right_hand_side = program.allocate<Scalar>(size);
    wide.solution = program.allocate<Scalar>(size);
    const RefinedSystem refined{wide, equilibrated_,
                                factors_->solve_of_columns(columns, wide.right_hand_side, wide.solution), columns};
    is_accurate = &record_refined_solve(program, refined, 1, vectors.data(), vectors.data())->is_accurate;
  };
  const std::unique_ptr<Executor> program = executor_of(device(), record_columns, Executor::Use::once);
  return solve_through(*program, device(), vectors, is_accurate, b, x);
}

const bool *DirectSolver::record(Program &program, const Scalar *b, Scalar *x) const {
  return &record_refined_solve(program, {system_, equilibrated_, factors_}, 1, b, x)->is_accurate;
}

}  // namespace shellgraph
