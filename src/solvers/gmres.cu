// Saad and Schultz's restarted GMRES, preconditioned on the left or on the right.
#include "solvers/arnoldi.hpp"

namespace shellgraph {

void record_gmres(const Solve &solve) {
  Recorder &record = solve.record;
  const Arnoldi arnoldi(solve, false);
  const VectorSet basis = arnoldi.basis;
  const Scalar *x = solve.x, *y = arnoldi.hessenberg.solution;
  Scalar *v = arnoldi.v, *w = arnoldi.w;

  const auto expand = [&] {
    for_product(record, solve.preconditioned_operator(v, arnoldi.work, w),
                [=] SG_HD(Index i, Scalar value) { w[i] = value; });
  };
  const auto correct = [&](Scalar *to) {
    if (solve.structure.side == Side::left) {
      return for_each(record, solve.n, [=] SG_HD(Index i) { to[i] = x[i] + combine(basis, y, i); });
    }
    for_each(record, solve.n, [=] SG_HD(Index i) { v[i] = combine(basis, y, i); });
    for_product(record, product(solve.B, v, arnoldi.work),
                [=] SG_HD(Index i, Scalar value) { to[i] = *basis.count > 0 ? x[i] + value : x[i]; });
  };
  arnoldi.record(expand, correct);
}

}  // namespace shellgraph
