#pragma once

#include "runtime/types.hpp"

namespace shellgraph {

// Of a step d = momentum · d + weight · correction, x = x + d.
struct PolynomialStep {
  Real momentum;
  Real weight;
};

}  // namespace shellgraph
