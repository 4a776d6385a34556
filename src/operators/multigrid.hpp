// A multiplicative multigrid cycle with polynomial smoothers.
#pragma once

#include <vector>

#include "operators/operator.hpp"
#include "operators/polynomial.hpp"

namespace shellgraph {

class Smoother {
 public:
  Smoother(const DevicePtr &device, OperatorPtr matrix, OperatorPtr preconditioner, int steps);

  // New eigenvalue bounds need no new record.
  void set_polynomial(const Polynomial &polynomial);

  // A step reads x's neighbours, so it writes to the other of two vectors, which holds the iterate before x.
  struct Iterates {
    Scalar *current;
    Scalar *other;
    bool is_zero;  // If so, `current` has not been written.
  };
  void apply(Recorder &record, const Scalar *b, Iterates &x, Scalar *residual, Scalar *work) const;

  const OperatorPtr &matrix() const { return matrix_; }
  int steps() const { return static_cast<int>(steps_.size()); }
  double flops() const { return steps() * (matrix_->flops() + preconditioner_->flops() + 6.0 * matrix_->rows()); }

 private:
  OperatorPtr matrix_;
  OperatorPtr preconditioner_;
  Buffer<PolynomialStep> steps_;
  std::vector<Real> polynomial_;
};

class MultigridOperator final : public Operator {
 public:
  struct Level {
    OperatorPtr matrix;
    std::shared_ptr<const Smoother> before, after;
    OperatorPtr restriction, interpolation;
    int coarse_cycles;
  };

  // The finest level comes first. Without a coarse solve, there is one level, with only its first smoother.
  MultigridOperator(const DevicePtr &device, std::vector<Level> levels, OperatorPtr coarse_solve, int cycles);

  void apply(Recorder &record, const Scalar *b, Scalar *x) const override;
  double flops() const override;

 private:
  struct Vectors {
    Buffer<Scalar> other, residual, work, coarse_b, coarse_x;
  };

  void solve(Recorder &record, std::size_t level, int cycles, const Scalar *b, Scalar *x) const;

  std::vector<Level> levels_;
  std::vector<Vectors> vectors_;
  OperatorPtr coarse_solve_;
  int cycles_;
};

}  // namespace shellgraph
