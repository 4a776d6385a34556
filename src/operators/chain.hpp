#pragma once

#include <utility>

#include "operators/operator.hpp"

namespace shellgraph {

// second · first.
class ChainOperator final : public Operator {
 public:
  ChainOperator(const DevicePtr &device, OperatorPtr first, OperatorPtr second)
      : Operator(second->rows(), first->columns()), first_(std::move(first)), second_(std::move(second)) {
    between_ = second_->own_input() ? second_->own_input() : first_->own_output();
    if (between_) return;
    storage_ = Buffer<Scalar>(device, first_->rows());
    between_ = storage_.data();
  }

  void apply(Recorder &record, const Scalar *x, Scalar *y) const override {
    first_->apply(record, x, between_);
    second_->apply(record, between_, y);
  }

  Scalar *own_input() const override { return first_->own_input(); }
  Scalar *own_output() const override { return second_->own_output(); }
  double flops() const override { return first_->flops() + second_->flops(); }

 private:
  OperatorPtr first_;
  OperatorPtr second_;
  Buffer<Scalar> storage_;
  Scalar *between_;
};

}  // namespace shellgraph
