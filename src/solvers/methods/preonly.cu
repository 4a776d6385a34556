// One application of the preconditioner.
#include "solvers/solve.hpp"

namespace shellgraph {
namespace {

struct GoOn {
  SG_HD void operator()() const {}
};

void report_norm(const Solve &solve, const Product &rows, int iteration) {
  const Test test = solve.test;
  reduce_product<1>(
      solve.record, rows,
      [=] SG_HD(Index i, Scalar value, Scalar * sum) {
        sum[0] += square(iteration == 0 ? value : test.settings().b[i] - value);
      },
      [=] SG_HD(const Scalar *sum) { test.check(test.iterations() = iteration, root(sum[0]), Order::report_only); });
  solve.finish_check(GoOn{});
}

}  // namespace

// PETSc's preonly has no norm. Here a norm means that there are monitors, which get the true residual before and after.
static void record_preonly(const Solve &solve) {
  const Test test = solve.test;
  const bool is_monitored = solve.structure.norm != Norm::none;
  Scalar *b = solve.new_vector();
  solve.residual(b);
  if (is_monitored) report_norm(solve, rows_of(solve, b), 0);
  // x = B b
  solve.B.apply(solve.record, b, solve.x);
  if (is_monitored) report_norm(solve, product(solve.A, solve.x, b), 1);
  once(solve.record, [=] SG_HD() {
    test.iterations() = 1;
    test.stop(Reason::converged_iterations);
  });
}

const Method methods::preonly{.record = record_preonly, .applications = 1, .flops_a_row = 0};

}  // namespace shellgraph
