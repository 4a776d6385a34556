// A solve as a part of a preconditioner or of a matrix. As an operator, it solves from a zero guess.
#pragma once

#include <functional>
#include <utility>

#include "operators/operator.hpp"

namespace shellgraph {

// A vector that is being improved. A step that reads x's neighbours cannot write to x, so there is a second vector,
// and the two may swap roles.
struct Iterates {
  Scalar *current;
  Scalar *other;
  bool is_zero;  // If so, `current` has not been written yet.
};

class InnerSolve : public Operator {
 public:
  explicit InnerSolve(Index size) : Operator(size, size) {}

  // Records a solve with x as the guess. By default it ignores the guess.
  virtual void improve(Recorder &record, const Scalar *b, Iterates &x) const {
    apply(record, b, x.current);
    x.is_zero = false;
  }

  // How many times `improve` swaps the two vectors. Without a swap, it needs no second one.
  virtual int swaps() const { return 0; }
};

using InnerSolvePtr = std::shared_ptr<const InnerSolve>;

// A solve that is one application of an operator, such as a preconditioner or an inverse.
class SingleApplication final : public InnerSolve {
 public:
  explicit SingleApplication(OperatorPtr op) : InnerSolve(op->rows()), op_(std::move(op)) {}

  void record_steps(Recorder &record, const Scalar *x, Scalar *y) const override { op_->apply(record, x, y); }
  RowForm row_form() const override { return op_->row_form(); }
  double flops() const override { return op_->flops(); }
  double values_to_gather() const override { return op_->values_to_gather(); }
  OperatorPtr gathered(Gathering &gathering) const override;

 private:
  OperatorPtr op_;
};

// A solve whose right-hand side is projected first, as onto the range of a singular matrix.
class ProjectedSolve final : public InnerSolve {
 public:
  ProjectedSolve(OperatorPtr projection, InnerSolvePtr solve)
      : InnerSolve(solve->rows()), projection_(std::move(projection)), solve_(std::move(solve)) {}

  void record_steps(Recorder &record, const Scalar *b, Scalar *x) const override {
    solve_->apply(record, projected(record, b), x);
  }
  void improve(Recorder &record, const Scalar *b, Iterates &x) const override {
    record.in_scope(this, [&] { solve_->improve(record, projected(record, b), x); });
  }
  int swaps() const override { return solve_->swaps(); }
  double flops() const override { return solve_->flops(); }

 private:
  const Scalar *projected(Recorder &record, const Scalar *b) const {
    auto *result = record.allocate<Scalar>(rows());
    projection_->apply(record, b, result);
    return result;
  }

  OperatorPtr projection_;
  InnerSolvePtr solve_;
};

// A preconditioner that can also improve a solution by itself, and finds a residual on its way.
class Cycle : public Operator {
 public:
  explicit Cycle(Index size) : Operator(size, size) {}

  // Records what is to be done with the residual of x. It may end the loop around the cycle.
  using AtResidual = std::function<void(const Scalar *residual, const Scalar *x)>;
  // Records one cycle, which needs both of x's vectors.
  virtual void improve(Recorder &record, const Scalar *b, Iterates &x, const AtResidual &at_residual) const = 0;
};

}  // namespace shellgraph
