// A solve for several right-hand sides at once. Each has its own vectors, scalars and convergence test.
#pragma once

#include <deque>

#include "solvers/solver.hpp"

namespace shellgraph {

class BatchSolver {
 public:
  // The program of `model` must be able to join a batch.
  BatchSolver(const CommunicatorPtr &ranks, const Solver &model, int size);

  int size() const { return static_cast<int>(members_.size()); }

  // Solves for up to size() columns, and waits. The first ones are those of the settings, and the others follow at
  // these distances.
  std::vector<Progress> solve(const Settings &settings, std::size_t b_stride, std::size_t x_stride, int columns);

 private:
  std::deque<Solver> members_;
  Buffer<Outcomes> outcomes_;
  std::shared_ptr<Program> batch_;
  std::optional<Executor> executor_;
};

}  // namespace shellgraph
