#pragma once

#include <vector>

#include "operators/operator.hpp"

namespace shellgraph {

// Preconditioners that take turns, each on the residual that the earlier ones have left.
class Corrections final : public Operator {
 public:
  Corrections(OperatorPtr matrix, std::vector<OperatorPtr> steps)
      : Operator(steps.front()->rows(), steps.front()->rows()), matrix_(std::move(matrix)), steps_(std::move(steps)) {}

  void record_steps(Recorder &record, const Scalar *b, Scalar *x) const override {
    steps_.front()->apply(record, b, x);
    auto *residual = record.allocate<Scalar>(rows());
    for (std::size_t k = 1; k < steps_.size(); ++k) {
      add_product(record, b, -1, *matrix_, x, residual);
      add_product(record, x, 1, *steps_[k], residual, x);
    }
  }
  double flops() const override {
    return flops_of_all(steps_) + static_cast<double>(steps_.size() - 1) * matrix_->flops();
  }

 private:
  OperatorPtr matrix_;
  std::vector<OperatorPtr> steps_;
};

// The steps of a symmetric sweep: all of them, and then all but the last in reverse.
inline std::vector<OperatorPtr> there_and_back(const std::vector<OperatorPtr> &steps) {
  std::vector<OperatorPtr> both = steps;
  both.insert(both.end(), steps.rbegin() + 1, steps.rend());
  return both;
}

}  // namespace shellgraph
