#include <utility>

#include "solvers/krylov_solve.hpp"
#include "solvers/shared_reports.hpp"
#include "solvers/solve.hpp"

namespace shellgraph {
namespace {

struct StoreSettings {
  SolveState *state;
  Settings settings;
  SG_HD void operator()() const { state->settings = settings; }
};

// Null if the solve reports nothing.
SolveState *outermost_of(const Solve &solve) {
  return solve.structure.shows == Shows::nothing ? nullptr : SharedReports::of(solve.record).outermost;
}

// Each use starts the solver afresh, in the kernel that zeroes x.
void record_entry(const Solve &solve, const Scalar *b) {
  const Test test = solve.test;
  const Condition x_is_nonzero = solve.x_is_nonzero, restarting = solve.restarting;
  const bool has_guess = solve.start == Start::from_guess;
  const Index zeros = has_guess ? 0 : solve.n;
  Scalar *x = solve.x;
  SolveState *outermost = outermost_of(solve);
  const bool shows_norms = solve.structure.shows == Shows::norms_and_outcome;
  if (outermost) solve.make_room_for_reports();
  for_each(solve.record, larger(zeros, 1), [=] SG_HD(Index i) {
    if (i < zeros) x[i] = 0;
    if (i > 0) return;
    test.state->progress = {};
    test.state->settings.b = b;
    test.state->settings.guess_is_zero = !has_guess;
    test.running.set(true);
    restarting.set(true);
    x_is_nonzero.set(has_guess);
    Settings &settings = test.state->settings;
    settings.report_capacity = shows_norms ? outermost->settings.report_capacity : 0;
    if (!shows_norms) return;
    settings.reports = outermost->settings.reports;
    settings.outermost_report_count = &outermost->progress.reports;
    test.report(Report::start, 0, 0);
  });
}

void record_exit(const Solve &solve, KrylovSolve::OnFailure on_failure, KrylovState::Totals *totals,
                 KrylovState::Results *results) {
  const SolveState *state = solve.test.state;
  const bool spoils = on_failure == KrylovSolve::OnFailure::fill_with_infinity;
  const Index spoilt = spoils ? solve.n : 0;
  SolveState *outermost = outermost_of(solve);
  Scalar *x = solve.x;
  for_each(solve.record, larger(spoilt, 1), [=] SG_HD(Index i) {
    const Reason reason = state->progress.reason;
    const bool has_failed = has_diverged(reason) && reason != Reason::diverged_iterations;
    if (has_failed && i < spoilt) x[i] = Real(INFINITY);
    if (i > 0) return;
    results->totals = *totals = {totals->solves + 1, totals->iterations + state->progress.iterations};
    if (has_failed && spoils) results->has_spoilt_a_result = true;
    results->outcomes.add(state->progress, has_failed);
    if (!outermost) return;
    outermost->add_report({state->progress.norm, state->progress.iterations, Report::outcome,
                           static_cast<std::uint8_t>(reason), state->settings.solver_number});
  });
}

}  // namespace

KrylovState::KrylovState(const DevicePtr &device)
    : device_(device),
      state_(std::make_shared<Buffer<SolveState>>(device, 1)),
      totals_(device, 1),
      results_(device, 1, Memory::mapped) {}

void KrylovState::set_settings(const Settings &settings) {
  if (settings_hash_ == settings.hash()) return;
  run_once({device_->stream(), {}}, StoreSettings{state_->data(), settings});
  settings_hash_ = settings.hash();
}

KrylovState::Results KrylovState::take_results() {
  Results &stored = *results_.data();
  const Totals before = std::exchange(taken_, stored.totals);
  return {std::exchange(stored.outcomes, {}),
          {taken_.solves - before.solves, taken_.iterations - before.iterations},
          std::exchange(stored.has_spoilt_a_result, false)};
}

KrylovSolve::KrylovSolve(std::shared_ptr<KrylovState> state, Definition definition)
    : InnerSolve(definition.operators.preconditioner->rows()),
      state_(std::move(state)),
      definition_(std::move(definition)) {}

void KrylovSolve::record_solve(Recorder &record, const Scalar *b, Scalar *x, bool has_guess) const {
  record.note_shared_state();
  record.in_scope(state_.get(), [&] {
    const Structure &structure = definition_.structure;
    const Solve solve(record, structure, definition_.operators, state_.get(), state_->state_->data(), x,
                      has_guess ? Start::from_guess : Start::from_zero);
    record_entry(solve, b);
    if (has_guess && structure.norm != Norm::none) solve.measure_right_hand_side(b);
    structure.method->record(solve);
    record_exit(solve, definition_.on_failure, state_->totals_.data(), state_->results_.data());
  });
}

void KrylovSolve::record_steps(Recorder &record, const Scalar *b, Scalar *x) const {
  record_solve(record, b, x, false);
}

void KrylovSolve::improve(Recorder &record, const Scalar *b, Iterates &x) const {
  record_solve(record, b, x.current, !std::exchange(x.is_zero, false) && definition_.uses_guess);
}

double KrylovSolve::flops_an_iteration() const {
  return flops_of_iteration(definition_.structure, *definition_.operators.matrix,
                            *definition_.operators.preconditioner);
}

}  // namespace shellgraph
