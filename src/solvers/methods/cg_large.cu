#include "kernels/sliced/product_of_sum.hpp"
#include "solvers/methods/cg.hpp"
#include "solvers/methods/cg_large.hpp"

namespace shellgraph {
namespace {

// A step adds alpha p to x. Iterations count from 1, and an even one first adds the steps of the two before it.
struct LargeCgScalars : CgScalars {
  Scalar earlier_alpha;  // Of the iteration before the latest.
  bool is_odd;           // The latest iteration is odd, so x still lacks the earlier one's step.
  bool owes_step;        // x lacks the latest iteration's step.
};

// `other` holds the direction before p. This overwrites it with the next one, z + beta p.
template <bool updates_x>
struct NextDirection {
  const LargeCgScalars *s;
  Scalar *x;
  const Scalar *z, *p;
  Scalar *other;

  SG_HD Scalar operator()(Index i) const {
    const Scalar latest = p[i], next = z[i] + s->beta * latest;
    if (updates_x) x[i] = x[i] + s->earlier_alpha * other[i] + s->alpha * latest;
    return other[i] = next;
  }
};

// For a row of the product with a direction that is not stored yet: stores both, and adds the term of (p, A p).
template <bool updates_x>
struct StoreDirectionAndProduct {
  NextDirection<updates_x> store_direction;
  Scalar *ap;

  SG_HD void operator()(Index i, Scalar value, Scalar *sum) const {
    sum[0] += store_direction(i) * value;
    ap[i] = value;
  }

  SG_HD friend void prefetch_for(const StoreDirectionAndProduct &visit, Index row) {
    if (!updates_x) return;
    prefetch(visit.store_direction.x + row);
    prefetch(visit.store_direction.other + row);
  }
};

struct StoreProduct {
  const Scalar *p;
  Scalar *ap;

  SG_HD void operator()(Index i, Scalar value, Scalar *sum) const {
    sum[0] += p[i] * value;
    ap[i] = value;
  }
};

struct ChooseStep {
  bool is_odd;

  SG_HD void operator()(const Test &test, LargeCgScalars &s, const Scalar *curvature) const {
    s.is_odd = is_odd;
    s.earlier_alpha = s.alpha;
    s.owes_step = s.take_curvature(test, *curvature, reason_for_negative_curvature(test));
  }
};

// It gets (r, z) and the square of the norm.
struct TestResidual {
  Norm norm;
  bool is_first;

  SG_HD void operator()(const Test &test, LargeCgScalars &s, const Scalar *sums) const {
    if (is_first) s = {};
    s.rz = sums[0];
    const Real length = root(sums[norm == Norm::natural ? 0 : 1]);
    if (!test.stop_unless_finite_norm(length) && test.check(test.iterations(), length)) s.begin_iteration(test);
  }
};

// Stores z for a row's residual, and adds the terms that TestResidual gets.
SG_HD void store_z(Norm norm, Scalar weight, Scalar ri, Scalar &z, Scalar *sums) {
  const Scalar zi = z = weight * ri;
  sums[0] += zi * ri;
  sums[1] += norm_term(norm, ri, zi);
}

// Forming the direction inside the product doubles the scattered reads, which costs too much in a long row.
const RowFormat<SparseProduct> *as_matrix_that_forms_direction(const Operator &A) {
  constexpr double most_entries_a_row = 8;
  const auto *matrix = as_sparse(A);
  const bool has_short_rows = A.flops() / 2 <= most_entries_a_row * A.rows();
  return matrix && !matrix->halo() && has_short_rows ? matrix : nullptr;
}

// p = z + beta p;  ap = A p;  alpha = (r, z) / (p, ap)
template <bool updates_x>
void find_step(const Solve &solve, LargeCgScalars *s, NextDirection<updates_x> next, Scalar *ap) {
  Recorder &record = solve.record;
  const auto choose_step = ScalarSteps<LargeCgScalars>{solve.test, s}(ChooseStep{!updates_x});
  if (const auto *matrix = as_matrix_that_forms_direction(solve.A)) {
    const ProductOfSum rows{matrix->all_rows(next.z), &s->beta, next.p};
    return reduce_rows<1>(record, rows, StoreDirectionAndProduct<updates_x>{next, ap}, choose_step);
  }
  for_each(record, solve.n, next);
  reduce_product<1>(record, product(solve.A, next.other, ap), StoreProduct{next.other, ap}, choose_step);
}

}  // namespace

bool suits_large_cg(const Solve &solve) {
  constexpr Index fewest_rows = 2'000'000;
  const Structure &structure = solve.structure;
  const Communicator &ranks = solve.record.ranks();
  const bool is_residual_needed = solve.test.defers_check || structure.norm == Norm::unpreconditioned;
  // Our loop's body has two iterations, and that of a rank with fewer rows has one. The ranks would fall out of step
  // if the host counted the loop's trips, or paused in each of them for an inner solve's reports.
  const bool may_have_longer_body =
      (ranks.size() == 1 || ranks.transport().waits_in_kernels()) && structure.shows != Shows::norms_and_outcome;
  return !is_complex && solve.n >= fewest_rows && structure.few_iterations == 0 && !is_residual_needed &&
         may_have_longer_body && as_scaling(solve.B).value_or(Scaling()).entries;
}

void record_large_cg(const Solve &solve, Scalar *r) {
  Recorder &record = solve.record;
  auto *s = record.allocate<LargeCgScalars>();
  const ScalarSteps<LargeCgScalars> step{solve.test, s};
  const Norm norm = solve.structure.norm;
  const Scalar *weights = as_scaling(solve.B).value_or(Scaling()).entries;
  Scalar *x = solve.x, *z = r, *even_p = solve.new_vector(), *odd_p = solve.new_vector(), *ap = solve.new_vector();

  // z = B (B^-1 z - alpha ap);  then (r, z) and the norm
  const auto step_residual = [&] {
    reduce<2>(
        record, solve.n,
        [=] SG_HD(Index i, Scalar * sums) {
          const Scalar weight = weights[i], old = z[i], change = s->alpha * ap[i];
          store_z(norm, weight, (is_zero(weight) ? Scalar(0) : old / weight) - change, z[i], sums);
        },
        step(TestResidual{norm, false}));
  };

  // z = B r
  reduce<2>(
      record, solve.n,
      [=] SG_HD(Index i, Scalar * sums) {
        store_z(norm, weights[i], r[i], z[i], sums);
        even_p[i] = 0;  // So the first direction is z + beta p too.
      },
      step(TestResidual{norm, true}));
  solve.iterate([&] {
    find_step(solve, s, NextDirection<false>{s, x, z, even_p, odd_p}, ap);
    step_residual();
    find_step(solve, s, NextDirection<true>{s, x, z, odd_p, even_p}, ap);
    step_residual();
  });
  // x = x + alpha p, for the last one or two directions
  for_each(record, solve.n, [=] SG_HD(Index i) {
    const Scalar xi = s->is_odd ? x[i] + s->earlier_alpha * even_p[i] : x[i];
    x[i] = s->owes_step ? xi + s->alpha * (s->is_odd ? odd_p : even_p)[i] : xi;
  });
}

}  // namespace shellgraph
