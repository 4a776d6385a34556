#pragma once

#include <optional>

#include "operators/operator.hpp"

namespace shellgraph {

// A diagonal matrix as kernels use it. Without entries it is the identity.
struct Scaling {
  const Scalar *entries = nullptr;

  SG_HD Scalar operator()(Index i, Scalar value) const { return entries ? entries[i] * value : value; }
};

class DiagonalOperator final : public Operator {
 public:
  // The identity.
  explicit DiagonalOperator(Index size) : Operator(size, size) {}
  DiagonalOperator(const DevicePtr &device, Index size) : Operator(size, size), entries_(device, size) {}

  Scalar *entries() const { return entries_.data(); }
  void apply(Recorder &record, const Scalar *x, Scalar *y) const override;
  double flops() const override { return static_cast<double>(entries_.size()); }

 private:
  Buffer<Scalar> entries_;
};

// A diagonal operator needs no kernel of its own: others apply it on the way.
inline std::optional<Scaling> as_scaling(const Operator &op) {
  const auto *diagonal = dynamic_cast<const DiagonalOperator *>(&op);
  return diagonal ? std::optional(Scaling{diagonal->entries()}) : std::nullopt;
}

}  // namespace shellgraph
