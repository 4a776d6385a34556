// Classical algebraic multigrid, after Ruge and Stüben. Its smoother is scaled by l1-Jacobi.
#pragma once

#include "preconditioners/classical/interpolation.hpp"

namespace shellgraph {

struct ClassicalSettings {
  StrengthRule strength{0.25F, 0.9F};
  Truncation truncation{4, 0};
  int aggressive_levels = 0;  // Each of these is coarsened twice.
  Index unknowns_a_node = 1;  // Each is interpolated only from its own kind.
  bool coarsens_nodes = false;
};

std::unique_ptr<Coarsener> make_classical(CommunicatorPtr ranks, ClassicalSettings settings);

}  // namespace shellgraph
