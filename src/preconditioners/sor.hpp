// One sweep of successive over-relaxation from a zero guess, on this rank's diagonal block.
//
// Let that block be L + D + U, and E = omega D^-1. The forward sweep is then (1 + E L)^-1 E, the backward sweep is
// (1 + E U)^-1 E, and the symmetric one is (1 + E U)^-1 (1 + E L)^-1 (2 - omega) E.
#pragma once

#include "operators/sparse.hpp"
#include "preconditioners/triangular.hpp"

namespace shellgraph {

class SorSweep final : public Operator {
 public:
  enum class Kind { forward, backward, symmetric };

  // Collective. D consists of small dense blocks, and `block_starts` has the first row of each, and then the size. The
  // rows of a block must all have the same columns, in ascending order.
  SorSweep(const CommunicatorPtr &ranks, CsrPattern pattern, std::vector<Index> block_starts, Kind kind);

  // From the host's memory, in the order of the pattern. Fails if a block of D is singular or incomplete.
  bool set_values(const Scalar *values, Real omega);

  void record_steps(Recorder &record, const Scalar *x, Scalar *y) const override;
  double flops() const override { return inverse_blocks_->flops() + (triangles_ ? triangles_->flops() : 0); }

 private:
  Kind kind_;
  std::vector<Index> block_starts_, row_starts_;
  std::vector<Index> block_offsets_;  // Where each block begins within its rows. Below zero if it is incomplete.
  std::unique_ptr<SparseOperator> inverse_blocks_;
  std::unique_ptr<TriangularSolve> triangles_;
};

}  // namespace shellgraph
