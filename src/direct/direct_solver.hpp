// Solves with a sparse matrix's complete factors, and refines each solution until its backward error is at the level
// of rounding. All of the matrix is on one device.
#pragma once

#include <functional>
#include <memory>

#include "direct/equilibration.hpp"
#include "direct/sparse_factors.hpp"
#include "kernels/pattern.hpp"
#include "runtime/executor.hpp"

namespace shellgraph {

class DirectSolver {
 public:
  using MakeFactors = std::function<std::shared_ptr<SparseFactors>(const DirectSystem &)>;

  // The pattern is on the host.
  DirectSolver(const DevicePtr &device, MatrixKind kind, Index rows, CsrPattern pattern,
               const MakeFactors &make_factors);

  const DevicePtr &device() const { return system_.device; }
  const SparseFactors &factors() const { return *factors_; }
  int factorizations() const { return factorizations_; }
  Index rows() const { return system_.rows; }

  // Where the device expects the values for the next factorization.
  Scalar *new_values() const { return values_.data(); }
  // Throws Unsolvable if a trial solve shows that the factors are no good, or that the matrix is singular.
  void factor();
  // The values are on the host.
  void factor(const Scalar *values);
  // Factors the values at that place on the device, and gives a function that queues the same work on the device's
  // stream without waiting. If that work fails, no later solve is accurate. Throws Unsolvable.
  std::function<void()> renewal_from(const Scalar *values);

  // Both are on the host, column after column, and may be the same. False if a solution is not accurate, and x is then
  // untouched.
  bool solve(const Scalar *b, Scalar *x, int columns);
  // Records x = A⁻¹ b. Gives the place that then says whether x is accurate. If it is not, it is infinite.
  const bool *record(Program &program, const Scalar *b, Scalar *x) const;

 private:
  void run_and_require_no_flaw(Executor &program) const;

  DevicePattern pattern_;
  Buffer<Scalar> values_, residual_, correction_, vector_;
  Buffer<Real> row_scales_, column_scales_;
  Buffer<Flaw> flaw_;
  DirectSystem system_;
  Equilibrated equilibrated_;
  std::shared_ptr<SparseFactors> factors_;
  std::unique_ptr<Executor> equilibration_, trial_, single_solve_;  // The last works in place, in `vector_`.
  const bool *is_single_solve_accurate_ = nullptr;
  int factorizations_ = 0;
};

}  // namespace shellgraph
