// Solves with triangular factors, with one kernel for each triangle.
#pragma once

#include <optional>

#include "operators/operator.hpp"
#include "preconditioners/triangular/sweep.hpp"

namespace shellgraph {

// The inverse of D, if it has blocks. Otherwise a sweep applies it on the way.
class InverseBlocks {
 public:
  InverseBlocks(const DevicePtr &device, SourcedRows rows, Index node_width)
      : pattern_(std::move(rows.pattern)), values_(device, std::move(rows.sources)), node_width_(node_width) {}

  void set_values(const Device &device, const Scalar *values) { values_.set(device, values); }
  // Gives the place of the product.
  const Scalar *times(Program &program, const Scalar *x) const;

 private:
  DevicePattern pattern_;
  GatheredValues values_;
  Index node_width_;
};

class TriangularSolve final : public Operator {
 public:
  TriangularSolve(const DevicePtr &device, TriangularFactors factors);

  // From the array in the device's memory to which the factors' sources refer.
  void set_values(const Scalar *values);
  void record_steps(Recorder &record, const Scalar *x, Scalar *y) const override;
  double flops() const override { return flops_; }

 private:
  DevicePtr device_;
  bool has_diagonal_first_;
  double flops_;
  std::optional<InverseBlocks> blocks_;
  std::optional<Sweep> forward_, backward_;  // One is missing if it would only copy.
  Index size_between_;
};

}  // namespace shellgraph
