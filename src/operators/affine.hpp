#pragma once

#include "operators/operator.hpp"

namespace shellgraph {

// left · (scale · inner + shift) · right, with diagonal matrices left and right. Only a square one has a shift.
class AffineOperator final : public Operator {
 public:
  AffineOperator(const DevicePtr &device, OperatorPtr inner, bool has_left, bool has_right);

  void set_coefficients(Scalar scale, Scalar shift);
  Scalar *left() const { return left_.data(); }
  Scalar *right() const { return right_.data(); }

  void record_steps(Recorder &record, const Scalar *x, Scalar *y) const override;
  double flops() const override { return inner_->flops() + 3.0 * rows(); }

 private:
  DevicePtr device_;
  OperatorPtr inner_;
  Buffer<Scalar> coefficients_, left_, right_;
};

}  // namespace shellgraph
