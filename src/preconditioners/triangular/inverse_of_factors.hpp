// The explicit inverse of a small matrix, from its triangular factors. Each column is solved by a warp of its own.
#pragma once

#include "preconditioners/triangular/triangular_factors.hpp"

namespace shellgraph {

class InverseOfFactors {
 public:
  // Their diagonal must come between the triangles.
  InverseOfFactors(DevicePtr device, TriangularFactors factors)
      : device_(std::move(device)), factors_(std::move(factors)) {}

  // From the array in the device's memory to which the factors' sources refer. The result is stored by columns.
  std::vector<Scalar> entries(const Scalar *values) const;

 private:
  DevicePtr device_;
  TriangularFactors factors_;
};

}  // namespace shellgraph
