// Monitors and convergence tests that run on the host, in the middle of a solve.
#pragma once

#include <functional>
#include <optional>

#include "solvers/settings.hpp"

namespace shellgraph {

// What they can ask for. All of these are in the device's memory.
struct Iterate {
  const Scalar *solution;
  const Scalar *stored_solution;           // What PETSc's form of the method has in the solution vector at this point.
  std::optional<const Scalar *> residual;  // The method's own, if PETSc hands that out in place of b - A x.
};

// Says whether to stop.
using HostCheck = std::function<bool(const Progress &progress, const Iterate &iterate)>;

}  // namespace shellgraph
