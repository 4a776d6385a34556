// A small matrix's incomplete factors.
#pragma once

#include "dense.hpp"
#include "preconditioners/incomplete_lu.hpp"
#include "preconditioners/triangular.hpp"

// Null if the factorization fails.
inline shellgraph::OperatorPtr factored(const shellgraph::CommunicatorPtr &self, const Matrix &A,
                                        bool transposed = false,
                                        shellgraph::Symmetry symmetry = shellgraph::Symmetry::none,
                                        const shellgraph::PivotRule &rule = {}) {
  const auto pattern = shellgraph::FactorPattern::of_matrix(A.rows, A.pattern(), symmetry);
  shellgraph::IncompleteLu factors(self->device(), pattern, A.pattern(), symmetry);
  factors.matrix_values().upload(A.values.data());
  if (!factors.factor(rule)) return nullptr;
  auto solve = std::make_shared<shellgraph::TriangularSolve>(self->device(), pattern.triangles(transposed));
  solve->set_values(factors.values());
  return solve;
}
