// Van der Vorst's BiCGStab on the preconditioned system.
#include "solvers/solve.hpp"

namespace shellgraph {
namespace {

struct BcgsScalars {
  Scalar rho, next_rho, alpha, beta, omega;
  bool is_exact;  // The first half step has solved the system.
};

}  // namespace

static void record_bcgs(const Solve &solve) {
  Recorder &record = solve.record;
  const Test test = solve.test;
  const bool has_norm = solve.structure.norm != Norm::none;
  const bool on_right = solve.structure.side == Side::right;
  Scalar *r = solve.new_vector(), *shadow = solve.new_vector(), *p = solve.new_vector(), *v = solve.new_vector();
  Scalar *t = solve.new_vector(), *work = solve.new_vector(), *x = solve.x;
  Scalar *y = solve.new_unknown();
  auto *s = record.allocate<BcgsScalars>();
  const ScalarSteps<BcgsScalars> step{test, s};

  const auto form_iterate = [&](Scalar *iterate) { solve.form_solution(y, work, iterate); };
  const auto proceed = [=] SG_HD(const Test &test, BcgsScalars &s) {
    const bool is_first = test.iterations() == 0;
    if (test.stop_if(s.is_exact, Reason::converged_relative)) return;
    if (test.stop_if(!is_first && is_zero(s.rho), Reason::diverged_breakdown) || test.stop_at_limit()) return;
    s.beta = is_first ? Scalar(0) : (s.next_rho / s.rho) * (s.alpha / s.omega);
    s.rho = s.next_rho;
  };
  const auto check = [=] SG_HD(const Test &test, BcgsScalars &s, Scalar squares, Scalar rho) {
    s.next_rho = rho;
    const Real norm = has_norm ? root(squares) : 0;
    const Order order = s.is_exact ? Order::report_only : Order::report_then_test;
    if (!test.stop_unless_finite_norm(norm) && test.check(test.iterations(), norm, order)) proceed(test, s);
  };

  reduce_product<1>(
      record, solve.system_residual(t, work),
      [=] SG_HD(Index i, Scalar value, Scalar * sum) {
        sum[0] += square(value);
        shadow[i] = r[i] = value;
        if (on_right) y[i] = 0;
      },
      step([=] SG_HD(const Test &test, BcgsScalars &s, const Scalar *sum) {
        s.is_exact = false;
        check(test, s, sum[0], sum[0]);
      }));
  solve.finish_check(step(proceed), {nullptr, y});
  solve.iterate([&] {
    for_each(record, solve.n,
             [=] SG_HD(Index i) { p[i] = test.iterations() == 0 ? r[i] : r[i] + s->beta * (p[i] - s->omega * v[i]); });
    reduce_product<1>(
        record, solve.preconditioned_operator(p, work, v),
        [=] SG_HD(Index i, Scalar value, Scalar * sum) {
          sum[0] += value * conjugate(shadow[i]);
          v[i] = value;
        },
        step([=] SG_HD(const Test &test, BcgsScalars &s, const Scalar *sum) {
          if (test.stop_unless_finite(sum[0]) || test.stop_if(is_zero(sum[0]), Reason::diverged_breakdown)) return;
          s.alpha = s.rho / sum[0];
        }));
    for_each(record, solve.n, [=] SG_HD(Index i) { r[i] -= s->alpha * v[i]; });
    reduce_product<3>(
        record, solve.preconditioned_operator(r, work, t),
        [=] SG_HD(Index i, Scalar value, Scalar * sum) {
          sum[0] += r[i] * conjugate(value);
          sum[1] += square(value);
          sum[2] += square(r[i]);
          t[i] = value;
        },
        step([=] SG_HD(const Test &test, BcgsScalars &s, const Scalar *sum) {
          s.is_exact = is_zero(sum[1]);
          test.stop_if(s.is_exact && !is_zero(sum[2]), Reason::diverged_breakdown);
          s.omega = s.is_exact ? Scalar(0) : sum[0] / sum[1];
        }));
    reduce<2>(
        record, solve.n,
        [=] SG_HD(Index i, Scalar * sum) {
          const Scalar yi = y[i] + s->alpha * p[i] + s->omega * r[i], ri = r[i] - s->omega * t[i];
          sum[0] += square(ri);
          sum[1] += ri * conjugate(shadow[i]);
          y[i] = yi;
          r[i] = ri;
        },
        step([=] SG_HD(const Test &test, BcgsScalars &s, const Scalar *sum) {
          ++test.iterations();
          check(test, s, sum[0], sum[1]);
        }));
    solve.finish_check(step(proceed), {form_iterate, y});
  });
  form_iterate(x);
}

const Method methods::bcgs{record_bcgs, 2, 5, 4, 24};

}  // namespace shellgraph
