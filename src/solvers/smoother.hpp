// A few steps of Richardson's or Chebyshev's iteration, without norms or tests. With a sparse matrix and a diagonal
// preconditioner, each step is one kernel.
#pragma once

#include <optional>

#include "operators/inner_solve.hpp"
#include "solvers/polynomial.hpp"

namespace shellgraph {

class Smoother final : public InnerSolve {
 public:
  enum class Guess { used, ignored };

  Smoother(const DevicePtr &device, OperatorPtr matrix, OperatorPtr preconditioner, int steps, Guess guess);

  // Programs that hold the smoother stay valid.
  void set_polynomial(const Polynomial &polynomial);

  void record_steps(Recorder &record, const Scalar *b, Scalar *x) const override;
  void improve(Recorder &record, const Scalar *b, Iterates &x) const override;
  int swaps() const override { return static_cast<int>(steps_->size()); }
  double flops() const override { return swaps() * (matrix_->flops() + preconditioner_->flops() + 6.0 * rows()); }
  double values_to_gather() const override { return matrix_->values_to_gather() + preconditioner_->values_to_gather(); }
  OperatorPtr gathered(Gathering &gathering) const override;

 private:
  void record_step(Recorder &record, int k, bool started_at_zero, const Scalar *b, const Iterates &x) const;

  OperatorPtr matrix_;
  OperatorPtr preconditioner_;
  Guess guess_;
  std::shared_ptr<Buffer<PolynomialStep>> steps_;  // A gathered copy shares them.
  std::optional<std::uint64_t> polynomial_hash_;
};

}  // namespace shellgraph
