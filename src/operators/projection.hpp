#pragma once

#include "operators/operator.hpp"

namespace shellgraph {

// Removes a null space: first the mean, then the components along some orthonormal vectors.
class ProjectionOperator final : public Operator {
 public:
  // `global_size` is 0 to keep the mean.
  ProjectionOperator(const DevicePtr &device, Index size, std::int64_t global_size, int vectors);

  Scalar *vector(int k) const { return vectors_.data() + static_cast<std::size_t>(k) * rows(); }
  void record_steps(Recorder &record, const Scalar *x, Scalar *y) const override;

 private:
  std::int64_t global_size_;
  int count_;
  Buffer<int> count_on_device_;
  Buffer<Scalar> vectors_;
};

}  // namespace shellgraph
