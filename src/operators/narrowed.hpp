// An operator whose sparse matrices are read in single precision. Vectors and arithmetic keep their precision, so it is
// as linear as before.
#pragma once

#include "operators/operator.hpp"
#include "runtime/scoped.hpp"

namespace shellgraph {

class Narrowed final : public Operator {
 public:
  explicit Narrowed(OperatorPtr op) : Operator(op->rows(), op->columns()), op_(std::move(op)) {}

  double flops() const override { return op_->flops(); }

 private:
  void record_steps(Recorder &record, const Scalar *x, Scalar *y) const override {
    const Scoped narrow(record.reads_single_precision, true);
    op_->apply(record, x, y);
  }

  OperatorPtr op_;
};

}  // namespace shellgraph
