#include "solvers/solve.hpp"
#include "solvers/solver.hpp"

namespace shellgraph {
namespace {

struct MethodEntry {
  void (*record)(const Solve &);
  int applications;       // Of A and of B, an iteration.
  int vector_operations;  // Flops a row and iteration, without orthogonalization.
};

MethodEntry entry_of(Method method) {
  switch (method) {
    case Method::cg: return {record_cg, 1, 12};
    case Method::cg_single_reduction: return {record_cg_single_reduction, 1, 14};
    case Method::gmres: return {record_gmres, 1, 5};
    case Method::fgmres: return {record_fgmres, 1, 5};
    case Method::bcgs: return {record_bcgs, 2, 24};
    case Method::minres: return {record_minres, 1, 16};
    case Method::richardson: return {record_richardson, 1, 5};
    case Method::richardson_self_scaled: return {record_richardson_self_scaled, 1, 12};
    case Method::chebyshev: return {record_chebyshev, 1, 7};
  }
  throw Error(Error::Kind::argument, "Unknown method");
}

// With a nonzero guess, tolerances are relative to the right-hand side, in the solve's norm.
void record_right_hand_side_norm(const Solve &solve) {
  const Norm norm = solve.structure.side == Side::right ? Norm::unpreconditioned : solve.structure.norm;
  SolveState *state = solve.test.state;
  Scalar *b = solve.x;  // Free until the guess is loaded.
  for_each(solve.record, solve.n, [=] SG_HD(Index i) { b[i] = state->settings.b[i]; });
  const bool needs_work = norm != Norm::unpreconditioned && !as_scaling(solve.B);
  reduce_product<1>(
      solve.record,
      norm == Norm::unpreconditioned ? rows_of(solve, b)
                                     : product(solve.B, b, needs_work ? solve.new_vector() : nullptr),
      [=] SG_HD(Index i, Scalar z, Scalar * sum) { sum[0] += norm_term(norm, b[i], z); },
      [=] SG_HD(const Scalar *sum) { state->progress.right_hand_side_norm = root(sum[0]); });
}

void record_whole_solve(const Solve &solve) {
  const SolveState *state = solve.test.state;
  const Condition x_is_nonzero = solve.x_is_nonzero;
  const Index n = solve.n;
  Scalar *x = solve.x;
  once(solve.record, [=] SG_HD() { x_is_nonzero.set(!state->settings.guess_is_zero); });
  if (!solve.test.on_host && solve.structure.norm != Norm::none) {
    solve.record.when(x_is_nonzero, [&] { record_right_hand_side_norm(solve); });
  }
  for_each(solve.record, n, [=] SG_HD(Index i) { x[i] = x_is_nonzero.holds() ? state->settings.x[i] : Scalar(0); });
  entry_of(solve.structure.method).record(solve);
  for_each(solve.record, larger(n, 1), [=] SG_HD(Index i) {
    if (i < n) state->settings.x[i] = x[i];
    if (i == 0) state->settings.outcomes->add(state->progress);
  });
}

}  // namespace

Solver::Solver(const CommunicatorPtr &ranks, const Structure &structure, const OperatorPtr &matrix,
               const OperatorPtr &preconditioner, const HostCheck &host_check)
    : record_(std::make_shared<Recorder>(ranks)), state_(record_->allocate<SolveState>()) {
  record_->keep(matrix);
  record_->keep(preconditioner);
  const Index n = matrix->rows();
  const Test test{state_, record_->new_condition(), structure.checks_on_host};
  record_whole_solve({*record_, structure, *matrix, *preconditioner, host_check, n, record_->allocate<Scalar>(n), test,
                      record_->new_condition()});
  executor_ = std::make_unique<Executor>(record_);

  const MethodEntry entry = entry_of(structure.method);
  flops_an_iteration_ = entry.applications * (matrix->flops() + preconditioner->flops()) +
                        (entry.vector_operations + 2.0 * structure.restart) * n;
}

void Solver::prefer_stream(bool prefers) {
  if (!prefers) stream_executor_.reset();
  if (prefers && !stream_executor_) stream_executor_ = std::make_unique<Executor>(record_, Executor::Use::once);
}

int Solver::start(const Settings &settings, StreamView stream, std::function<void()> after_wait) {
  run_once({stream, {}}, SetArguments<SolveState>{record_->condition_bits(), state_, {settings, {}}});
  return executor().run(stream, std::move(after_wait));
}

}  // namespace shellgraph
