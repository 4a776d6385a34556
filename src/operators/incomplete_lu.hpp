// ILU(0) and ICC(0) of one rank's block, on the host. PETSc has no accessor for its own factors.
#pragma once

#include <vector>

#include "kernels/sliced_matrix.hpp"

namespace shellgraph {

// What to do about a small pivot. These are PETSc's shift types.
struct PivotPolicy {
  enum class Shift { none, nonzero, positive_definite, in_place };

  Shift shift;
  Real threshold;
  Real amount;
};

// For each row, the longest chain of rows that it waits for in a solve with the pattern's lower or upper triangle.
std::vector<Index> levels_of_rows(Index size, CsrPattern pattern, bool lower);

class IncompleteLu {
 public:
  // With `symmetric`, the upper triangle stands for both, and the result is the incomplete Cholesky factorization.
  // Columns ascend in each row.
  IncompleteLu(Index size, CsrPattern pattern, bool symmetric);

  // Says whether it succeeded. The values are in the order of the constructor's pattern.
  bool factor(const Scalar *values, const PivotPolicy &policy);
  bool needed_shift() const { return needed_shift_; }

  // L has a unit diagonal, which is not stored. U's is stored inverted.
  Index size() const { return static_cast<Index>(diagonal_.size()); }
  CsrPattern pattern() const { return {starts_.data(), columns_.data()}; }
  const std::vector<Scalar> &values() const { return values_; }

 private:
  enum class Attempt { done, needs_shift, failed };

  Attempt eliminate(const Scalar *values, Real shift, const PivotPolicy &policy);
  Real shift_for_dominance(const Scalar *values, Real threshold) const;

  bool symmetric_;
  bool has_diagonal_ = true;
  bool needed_shift_ = false;
  std::vector<Index> starts_, columns_, diagonal_;
  std::vector<Index> sources_;  // Where each entry's value is in the input.
  std::vector<Scalar> values_;
};

}  // namespace shellgraph
