// Applies the inverse of L U, with one kernel a triangle.
//
// Rows are sorted by their depth in the dependency graph, and each thread polls the entries that its row needs until
// they are no longer marked as pending. Blocks take their rows in the order in which they start, so every wait is
// for a thread that already runs.
#pragma once

#include "operators/incomplete_lu.hpp"
#include "operators/operator.hpp"

namespace shellgraph {

class TriangularOperator final : public Operator {
 public:
  // With `transposed`, the inverse of the transpose of L U.
  TriangularOperator(const DevicePtr &device, const IncompleteLu &factors, bool transposed);

  void set_values(const IncompleteLu &factors);
  void apply(Recorder &record, const Scalar *x, Scalar *y) const override;
  double flops() const override { return flops_; }

  // The rows of one triangle in the order of the solve, interleaved by warps. A level starts a new warp.
  struct Sweep {
    Sweep(const DevicePtr &device, const IncompleteLu &factors, bool transposed, bool lower);
    void set_values(const std::vector<Scalar> &factors);

    Buffer<Index> rows;               // Below zero in padding.
    Buffer<std::size_t> warp_starts;  // Into the next two.
    Buffer<Index> columns;
    Buffer<Scalar> values;
    Buffer<Scalar> inverse_diagonal;  // Empty for a unit diagonal.
    Buffer<unsigned> started_blocks;
    std::vector<Index> value_sources, diagonal_sources;
  };

 private:
  Sweep forward_, backward_;
  Buffer<Scalar> between_;
  double flops_;
};

}  // namespace shellgraph
