#pragma once

#include <vector>

#include "operators/operator.hpp"

namespace shellgraph {

// The sum of one or more operators.
class SumOperator final : public Operator {
 public:
  explicit SumOperator(std::vector<OperatorPtr> terms)
      : Operator(terms.front()->rows(), terms.front()->columns()), terms_(std::move(terms)) {}

  void record_steps(Recorder &record, const Scalar *x, Scalar *y) const override {
    for (std::size_t k = 0; k < terms_.size(); ++k) add_product(record, k == 0 ? nullptr : y, 1, *terms_[k], x, y);
  }
  double flops() const override { return flops_of_all(terms_); }

 private:
  std::vector<OperatorPtr> terms_;
};

}  // namespace shellgraph
