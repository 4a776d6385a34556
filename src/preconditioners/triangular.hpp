// Solves with triangular factors, with one kernel for each triangle.
//
// A row's threads poll the entries of the solution that it needs, until they are no longer marked as pending. Blocks
// take their rows in the order in which they start, so a thread only ever waits for one that is already running.
#pragma once

#include "operators/operator.hpp"
#include "preconditioners/triangular_factors.hpp"

namespace shellgraph {

class TriangularSolve final : public Operator {
 public:
  TriangularSolve(const DevicePtr &device, const TriangularFactors &factors);

  // From the host array to which the factors' sources refer.
  void set_values(const Scalar *values);
  void record_steps(Recorder &record, const Scalar *x, Scalar *y) const override;
  double flops() const override { return flops_; }

  // One triangle in the device's memory. See SweepLayout.
  struct Sweep {
    // Unknown k is stored at places[k], or without places at k.
    Sweep(const DevicePtr &device, const Triangle &triangle, Direction direction, const std::vector<Index> &places);
    void set_values(const Scalar *factors);

    Buffer<Index> rows;
    Buffer<std::uint8_t> threads_a_row;
    Buffer<std::size_t> warp_starts;
    Buffer<Index> columns;
    Buffer<Scalar> values;
    Buffer<Scalar> inverse_diagonal;  // Empty for a diagonal of ones.
    Buffer<unsigned> started_blocks;
    std::vector<Index> value_sources, diagonal_sources;
  };

 private:
  Sweep forward_, backward_;
  Buffer<Scalar> between_;
  Buffer<Index> reordering_;  // From the row order, in which the sweeps work, to the column order, if they differ.
  double flops_;
};

}  // namespace shellgraph
