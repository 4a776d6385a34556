#include "solvers/solve.hpp"

namespace shellgraph {

void Solve::residual(Scalar *r) const {
  const SolveState *state = test.state;
  const Condition has_product = x_is_nonzero;
  for_each(record, n, [=] SG_HD(Index i) {
    if (!has_product.holds()) r[i] = state->settings.b[i];
  });
  record.when(has_product, [&] {
    for_product(record, product(A, x, r), [=] SG_HD(Index i, Scalar ax) { r[i] = state->settings.b[i] - ax; });
  });
}

Product Solve::system_residual(Scalar *r, Scalar *work) const {
  residual(r);
  return structure.side == Side::left ? product(B, r, work) : rows_of(*this, r);
}

const bool *Solve::record_host_check(const Shown &shown) const {
  Scalar *solution = shown.form_solution ? new_vector() : x;
  if (shown.form_solution) shown.form_solution(solution);
  const Iterate iterate{solution, shown.stored_solution ? shown.stored_solution : solution, shown.residual};
  auto *progress = record.allocate<Progress>(1, Memory::mapped);
  auto *stops = record.allocate<bool>(1, Memory::mapped);
  const SolveState *state = test.state;
  once(record, [=] SG_HD() { *progress = state->progress; });
  record.callback([=, check = host_check] {
    if (progress->awaits_check) *stops = check(*progress, iterate);
  });
  return stops;
}

}  // namespace shellgraph
