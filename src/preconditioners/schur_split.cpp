#include "preconditioners/schur_split.hpp"

#include "kernels/vector.hpp"

namespace shellgraph {
namespace {

// Records solution = solve(b - coupling · known).
void solve_remainder(Recorder &record, const Operator &solve, const Scalar *b, const Operator &coupling,
                     const Scalar *known, Scalar *solution) {
  auto *remainder = record.allocate<Scalar>(solve.rows());
  add_product(record, b, -1, coupling, known, remainder);
  solve.apply(record, remainder, solution);
}

}  // namespace

SchurSplit::SchurSplit(Parts fields, Pieces pieces, Factorization factorization, Scalar diagonal_scale)
    : Operator(fields.whole_size(), fields.whole_size()),
      fields_(std::move(fields)),
      pieces_(std::move(pieces)),
      factorization_(factorization),
      diagonal_scale_(diagonal_scale) {}

void SchurSplit::record_steps(Recorder &record, const Scalar *x, Scalar *y) const {
  const Operator &solve_with_a = *pieces_.solve_with_a;
  const Operator &solve_with_s = *pieces_.solve_with_s;
  const Scalar *x0 = fields_[0].read(record, x);
  const Scalar *x1 = fields_[1].read(record, x);
  fields_.begin(record, y);
  Scalar *y0 = fields_.place_for(record, 0, y);
  Scalar *y1 = fields_.place_for(record, 1, y);

  if (factorization_ != Factorization::upper) solve_with_a.apply(record, x0, y0);
  if (factorization_ == Factorization::lower || factorization_ == Factorization::full) {
    solve_remainder(record, solve_with_s, x1, *pieces_.c, y0, y1);
  } else {
    solve_with_s.apply(record, x1, y1);
  }
  if (factorization_ == Factorization::diagonal) {
    add_scaled(record, solve_with_s.rows(), nullptr, diagonal_scale_, y1, y1);
  } else if (pieces_.upper_block) {
    add_product(record, y0, 1, *pieces_.upper_block, y1, y0);
  } else if (pieces_.upper_solve) {
    // This gives the same y0 as before, and leaves that solver with the count and the reason that it has in PETSc.
    solve_with_a.apply(record, x0, y0);
    auto *image = record.allocate<Scalar>(solve_with_a.rows());
    pieces_.b->apply(record, y1, image);
    add_product(record, y0, -1, *pieces_.upper_solve, image, y0);
  } else if (factorization_ != Factorization::lower) {
    solve_remainder(record, solve_with_a, x0, *pieces_.b, y1, y0);
  }
  fields_.put(record, 0, y0, y);
  fields_.put(record, 1, y1, y);
}

double SchurSplit::flops() const {
  const OperatorPtr last_step = pieces_.upper_block                     ? pieces_.upper_block
                                : factorization_ == Factorization::full ? pieces_.solve_with_a
                                                                        : nullptr;
  return flops_of_all(
      {pieces_.solve_with_a, pieces_.solve_with_s, pieces_.b, pieces_.c, pieces_.upper_solve, last_step});
}

}  // namespace shellgraph
