// ILU(0) and ICC(0) of one rank's block, on the host and without pivot shifts. These are the factors that cuSPARSE
// computes for PETSc, which has no accessor for them.
#pragma once

#include <vector>

#include "preconditioners/triangular_factors.hpp"

namespace shellgraph {

class IncompleteLu {
 public:
  // With the upper triangle standing for both, the result is the incomplete Cholesky factorization.
  enum class Use { both_triangles, upper_triangle_for_both };

  // The columns must ascend in each row.
  IncompleteLu(Index size, CsrPattern pattern, Use use);

  // The values are in the order of the constructor's pattern. Fails if a pivot is missing, or no larger than `tiny`.
  bool factor(const Scalar *values, Real tiny);

  // Only for a pattern that has all of its diagonal.
  TriangularFactors factors() const;
  bool has_diagonal() const;
  const std::vector<Scalar> &values() const { return values_; }

 private:
  Index size() const { return static_cast<Index>(diagonal_.size()); }

  std::vector<Index> starts_, columns_;
  std::vector<Index> sources_;  // Where each entry's value is in the input.
  std::vector<Index> diagonal_;
  std::vector<Scalar> values_;  // Those on the diagonal are inverted.
};

}  // namespace shellgraph
