#pragma once

#include <functional>

#include "operators/inner_solve.hpp"

namespace shellgraph {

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
