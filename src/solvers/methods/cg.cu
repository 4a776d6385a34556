// Preconditioned conjugate gradients: with a sparse matrix and a diagonal preconditioner, three passes an iteration.
#include "solvers/methods/cg.hpp"

namespace shellgraph {
namespace {

struct PlainCgScalars : CgScalars {
  bool owes_step;  // x gets its step alpha p when p is next read, which saves a pass over both.
};

}  // namespace

static void record_cg(const Solve &solve) {
  Recorder &record = solve.record;
  const Test test = solve.test;
  const Norm norm = solve.structure.norm;
  const CgProduct dot{solve.structure.hermitian};
  Scalar *x = solve.x, *r = solve.new_vector(), *p = solve.new_vector(), *ap = solve.new_vector();
  const Preconditioned z = solve.new_preconditioned(r);
  auto *s = record.allocate<PlainCgScalars>();
  const ScalarSteps<PlainCgScalars> step{test, s};

  const auto proceed = [=] SG_HD(const Test &test, PlainCgScalars &s) { s.begin_iteration(test); };
  const auto form_iterate = [&](Scalar *iterate) {
    for_each(record, solve.n, [=] SG_HD(Index i) { iterate[i] = s->owes_step ? x[i] + s->alpha * p[i] : x[i]; });
  };
  const auto step_residual = [&](const Scalar *along) {
    update_residual<2>(
        solve, rows_of(solve, r), [=] SG_HD(Index i, Scalar ri) { return along ? ri - s->alpha * along[i] : ri; }, r, z,
        [=] SG_HD(Scalar ri, Scalar zi, Scalar * sum) {
          sum[0] += dot(zi, ri);
          sum[1] += norm_term(norm, ri, zi);
        },
        step([=] SG_HD(const Test &test, PlainCgScalars &s, const Scalar *sum) {
          s.rz = sum[0];
          s.owes_step = along != nullptr;
          const Real length = root(sum[norm == Norm::natural ? 0 : 1]);
          if (!test.stop_unless_finite_norm(length) && test.check(test.iterations(), length)) proceed(test, s);
        }));
    solve.finish_check(step(proceed), {form_iterate, nullptr, r});
  };

  solve.residual(r);
  step_residual(nullptr);
  solve.iterate([&] {
    for_each(record, solve.n, [=] SG_HD(Index i) {
      const PlainCgScalars now = *s;  // All loads come first, so that none waits for another.
      const Scalar old = p[i], xi = x[i], zi = z[i];
      if (now.owes_step) x[i] = xi + now.alpha * old;
      p[i] = now.owes_step ? zi + now.beta * old : zi;
    });
    reduce_product<1>(
        record, product(solve.A, p, ap),
        [=] SG_HD(Index i, Scalar value, Scalar * sum) {
          sum[0] += dot(p[i], value);
          ap[i] = value;
        },
        step([=] SG_HD(const Test &test, PlainCgScalars &s, const Scalar *sum) {
          s.owes_step = false;
          s.take_curvature(test, sum[0],
                           test.settings().accepts_negative_curvature ? Reason::converged_negative_curvature
                                                                      : Reason::diverged_indefinite_matrix);
        }));
    step_residual(ap);
  });
  form_iterate(x);
}

const Method methods::cg{record_cg, 1, 3, 3, 12};

}  // namespace shellgraph
