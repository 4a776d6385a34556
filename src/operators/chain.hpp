#pragma once

#include <utility>

#include "operators/operator.hpp"

namespace shellgraph {

// second · first.
class ChainOperator final : public Operator {
 public:
  ChainOperator(OperatorPtr first, OperatorPtr second)
      : Operator(second->rows(), first->columns()), first_(std::move(first)), second_(std::move(second)) {}

  void record_steps(Recorder &record, const Scalar *x, Scalar *y) const override {
    // One operator's own buffer can serve, if the other is a plain matrix and so cannot be using that buffer too.
    Scalar *between = is_fused(*first_) ? second_->own_input() : is_fused(*second_) ? first_->own_output() : nullptr;
    if (!between) between = record.allocate<Scalar>(first_->rows());
    first_->apply(record, x, between);
    second_->apply(record, between, y);
  }

  Scalar *own_input() const override { return first_->own_input(); }
  Scalar *own_output() const override { return second_->own_output(); }
  double flops() const override { return first_->flops() + second_->flops(); }

 private:
  OperatorPtr first_;
  OperatorPtr second_;
};

}  // namespace shellgraph
