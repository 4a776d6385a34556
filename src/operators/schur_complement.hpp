#pragma once

#include <utility>

#include "operators/operator.hpp"

namespace shellgraph {

// D - C A^-1 B, for the matrix [A B; C D]. A null D is zero.
class SchurComplement final : public Operator {
 public:
  SchurComplement(OperatorPtr solve_with_a, OperatorPtr b, OperatorPtr c, OperatorPtr d)
      : Operator(c->rows(), b->columns()),
        solve_with_a_(std::move(solve_with_a)),
        b_(std::move(b)),
        c_(std::move(c)),
        d_(std::move(d)) {}

  void record_steps(Recorder &record, const Scalar *x, Scalar *y) const override {
    auto *image = record.allocate<Scalar>(b_->rows());
    auto *solution = record.allocate<Scalar>(b_->rows());
    b_->apply(record, x, image);
    solve_with_a_->apply(record, image, solution);
    add_product(record, nullptr, -1, *c_, solution, y);
    if (d_) add_product(record, y, 1, *d_, x, y);
  }

  double flops() const override { return solve_with_a_->flops() + b_->flops() + c_->flops() + (d_ ? d_->flops() : 0); }

 private:
  OperatorPtr solve_with_a_, b_, c_, d_;
};

}  // namespace shellgraph
