// Multigrid cycles as a solver of their own. The preconditioner is a Cycle, and the residual that it finds anyway is
// the one that is tested. So the solve ends in the middle of a cycle, which does not count as an iteration.
#include "operators/inner_solve.hpp"
#include "solvers/solve.hpp"

namespace shellgraph {

static void record_multigrid_iteration(const Solve &solve) {
  Recorder &record = solve.record;
  const Test test = solve.test;
  const auto &cycle = dynamic_cast<const Cycle &>(solve.B);
  Scalar *x = solve.x, *b = solve.new_vector(), *other = solve.new_vector();

  // target = max(rtol |b - A x|, atol)
  solve.residual(other);
  reduce<1>(
      record, solve.n,
      [=] SG_HD(Index i, Scalar * sum) {
        b[i] = test.settings().b[i];
        sum[0] += square(other[i]);
      },
      [=] SG_HD(const Scalar *sum) {
        const Settings &settings = test.settings();
        const Real relative = settings.relative_tolerance == 0 ? 0 : settings.relative_tolerance * root(sum[0]);
        test.state->progress.target_norm = larger(relative, settings.absolute_tolerance);
      });

  // x = the smoothed iterate;  then |r|, which is its residual's norm
  const auto check = [&](const Scalar *r, const Scalar *smoothed) {
    reduce<1>(
        record, solve.n,
        [=] SG_HD(Index i, Scalar * sum) {
          sum[0] += square(r[i]);
          x[i] = smoothed[i];
        },
        [=] SG_HD(const Scalar *sum) {
          const Real norm = root(sum[0]), target = test.state->progress.target_norm;
          const bool is_absolute = norm < test.settings().absolute_tolerance;
          test.stop_if(target > 0 && norm <= target,
                       is_absolute ? Reason::converged_absolute : Reason::converged_relative);
        });
  };
  solve.iterate([&] {
    // x = x + B (b - A x)
    Iterates iterates{x, other, false};
    cycle.improve(record, b, iterates, check);
    copy(record, solve.n, iterates.current, x);
    once(record, [=] SG_HD() {
      ++test.iterations();
      test.stop_if(test.at_limit(), Reason::converged_iterations);
    });
  });
}

const Method methods::multigrid_iteration{.record = record_multigrid_iteration, .applications = 1, .flops_a_row = 2};

}  // namespace shellgraph
