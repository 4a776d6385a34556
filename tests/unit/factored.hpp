// A small matrix's incomplete factors.
#pragma once

#include "dense.hpp"
#include "preconditioners/triangular/incomplete_lu.hpp"
#include "preconditioners/triangular/triangular.hpp"

inline shellgraph::DevicePattern pattern_on(const shellgraph::DevicePtr &device, const Matrix &A) {
  return {device, A.rows, A.pattern()};
}

inline shellgraph::FactorPattern factor_pattern_of(const shellgraph::DevicePtr &device, const Matrix &A,
                                                   shellgraph::Symmetry symmetry = shellgraph::Symmetry::none) {
  return {device, pattern_without_fill(device, pattern_on(device, A), symmetry), 1};
}

// Null if the factorization fails.
inline shellgraph::OperatorPtr factored(const shellgraph::CommunicatorPtr &self, const Matrix &A,
                                        bool transposed = false,
                                        shellgraph::Symmetry symmetry = shellgraph::Symmetry::none,
                                        const shellgraph::PivotRule &rule = {}) {
  const auto pattern = factor_pattern_of(self->device(), A, symmetry);
  shellgraph::IncompleteLu factors(pattern, pattern_on(self->device(), A), symmetry);
  factors.matrix_values().upload(A.values.data());
  if (!factors.factor(rule)) return nullptr;
  auto solve = std::make_shared<shellgraph::TriangularSolve>(self->device(), pattern.triangles(transposed));
  shellgraph::Buffer<shellgraph::Scalar> room;
  solve->set_values(factors.values(room));
  return solve;
}
