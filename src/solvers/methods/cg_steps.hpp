// The passes of preconditioned conjugate gradients: with a sparse matrix and a diagonal preconditioner, three an
// iteration. The scalar logic between them is left to a method's rules.
#pragma once

#include "solvers/methods/cg.hpp"

namespace shellgraph {

struct CgStepScalars : CgScalars {
  bool owes_step;  // x gets its step alpha p when p is next read, which saves a pass over both.
};

// The rules of KSPCG. Other rules have the same members.
struct PlainCgRules {
  // Whether `choose_step` gets (x, x), (x, p) and (p, p) after (p, A p).
  static constexpr bool measures_lengths = false;
  // Whether monitors see the recurrence's residual, rather than b - A x.
  static constexpr bool shows_residual = true;

  SG_HD bool may_check(const Test &test, CgStepScalars & /*s*/, Real norm) const {
    return !test.stop_unless_finite_norm(norm);
  }
  SG_HD void begin_iteration(const Test &test, CgStepScalars &s) const { s.begin_iteration(test); }
  SG_HD void choose_step(const Test &test, CgStepScalars &s, const Scalar *sums) const {
    s.take_curvature(test, sums[0], reason_for_negative_curvature(test));
  }
};

// Starts from the residual in r. Rules that end the solve in `choose_step` may leave a last step owed.
template <class Rules, class Scalars>
void record_cg_steps(const Solve &solve, Rules rules, Scalars *s, Scalar *r) {
  Recorder &record = solve.record;
  const Norm norm = solve.structure.norm;
  const CgProduct dot{solve.structure.hermitian};
  Scalar *x = solve.x, *p = solve.new_vector(), *ap = solve.new_vector();
  const Preconditioned z = solve.new_preconditioned(r);
  const ScalarSteps<Scalars> step{solve.test, s};

  const auto proceed = [=] SG_HD(const Test &test, Scalars &s) { rules.begin_iteration(test, s); };
  const auto form_iterate = [&](Scalar *iterate) {
    for_each(record, solve.n, [=] SG_HD(Index i) { iterate[i] = s->owes_step ? x[i] + s->alpha * p[i] : x[i]; });
  };
  Solve::Shown shown{form_iterate};
  if (Rules::shows_residual) shown.residual = r;
  const auto step_residual = [&](const Scalar *along) {
    update_residual<2>(
        solve, rows_of(solve, r), [=] SG_HD(Index i, Scalar ri) { return along ? ri - s->alpha * along[i] : ri; }, r, z,
        [=] SG_HD(Scalar ri, Scalar zi, Scalar * sum) {
          sum[0] += dot(zi, ri);
          sum[1] += norm_term(norm, ri, zi);
        },
        step([=] SG_HD(const Test &test, Scalars &s, const Scalar *sum) {
          s.rz = sum[0];
          s.owes_step = along != nullptr;
          const Real length = root(sum[norm == Norm::natural ? 0 : 1]);
          if (rules.may_check(test, s, length) && test.check(test.iterations(), length)) proceed(test, s);
        }));
    solve.finish_check(step(proceed), shown);
  };

  step_residual(nullptr);
  solve.iterate([&] {
    for_each(record, solve.n, [=] SG_HD(Index i) {
      const CgStepScalars now = *s;  // All loads come first, so that none waits for another.
      const Scalar old = p[i], xi = x[i], zi = z[i];
      if (now.owes_step) x[i] = xi + now.alpha * old;
      p[i] = now.owes_step ? zi + now.beta * old : zi;
    });
    reduce_product<Rules::measures_lengths ? 4 : 1>(
        record, product(solve.A, p, ap),
        [=] SG_HD(Index i, Scalar value, Scalar * sum) {
          const Scalar pi = p[i];
          sum[0] += dot(pi, value);
          if (Rules::measures_lengths) {
            sum[1] += square(x[i]);
            sum[2] += x[i] * conjugate(pi);
            sum[3] += square(pi);
          }
          ap[i] = value;
        },
        step([=] SG_HD(const Test &test, Scalars &s, const Scalar *sums) {
          s.owes_step = false;
          rules.choose_step(test, s, sums);
        }));
    step_residual(ap);
  });
  form_iterate(x);
}

}  // namespace shellgraph
