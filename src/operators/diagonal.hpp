#pragma once

#include "operators/operator.hpp"

namespace shellgraph {

class DiagonalOperator final : public Operator {
 public:
  // The identity.
  explicit DiagonalOperator(Index size) : Operator(size, size) {}
  DiagonalOperator(const DevicePtr &device, Index size) : Operator(size, size), entries_(device, size) {}

  Scalar *entries() const { return entries_.data(); }
  void record_steps(Recorder &record, const Scalar *x, Scalar *y) const override;
  RowForm row_form() const override { return Scaling{entries()}; }
  double flops() const override { return static_cast<double>(entries_.size()); }
  double values_to_gather() const override { return rows(); }
  OperatorPtr gathered(Gathering &gathering) const override;

 private:
  Buffer<Scalar> entries_;
};

}  // namespace shellgraph
