// One sweep of successive over-relaxation from a zero guess, on this rank's diagonal block.
//
// Let that block be L + D + U, and E = omega D^-1. The forward sweep is then (1 + E L)^-1 E, the backward sweep is
// (1 + E U)^-1 E, and the symmetric one is (1 + E U)^-1 (1 + E L)^-1 (2 - omega) E.
#pragma once

#include "preconditioners/triangular/triangular.hpp"

namespace shellgraph {

// Rows that have the same columns and are relaxed together, so that D has a dense block for them.
struct RowGroup {
  Index first_row, rows, length;
  Index diagonal;  // Where the block of D begins within a row. Below zero if it is incomplete.
  // Entry k of the group's row i is the matrix's value number first_value + i · row_stride + k · entry_stride.
  Index first_value, row_stride, entry_stride;
  Index first_inverse;  // Among the blocks of E.
};

class SorSweep final : public Operator {
 public:
  enum class Kind { forward, backward, symmetric };

  // The pattern's entries are square blocks, stored by columns, and its columns ascend in each row. Each of its rows is
  // a group, unless the blocks are single values and `group_starts` gives the first row of each group and then the
  // size.
  SorSweep(const DevicePtr &device, const DevicePattern &pattern, Index block_size,
           const std::vector<Index> &group_starts, Kind kind);

  // From the device's memory, in the order of the pattern. Waits, and fails if a block of D is singular or incomplete.
  // If the inverses of those blocks are given, each stored by columns, they are used instead.
  bool set_values(const Scalar *values, Real omega, const Scalar *given_inverses = nullptr);
  // Gives work that does the same without given inverses, and that neither allocates nor waits.
  std::function<void()> refresher(const Scalar *values, Real omega);
  // It has to be public for nvcc, which compiles the kernel in it. `room` is for the results on their way.
  void queue_values(const Scalar *values, Real omega, const Scalar *given_inverses, Scalar *room);

  void record_steps(Recorder &record, const Scalar *x, Scalar *y) const override { triangles_->apply(record, x, y); }
  double flops() const override { return triangles_->flops(); }

 private:
  std::size_t room_needed() const { return matrix_values_ + std::size_t{2} * inverse_values_; }

  DevicePtr device_;
  Kind kind_;
  Index matrix_values_ = 0, inverse_values_ = 0;
  Buffer<RowGroup> groups_;
  Buffer<int> is_singular_;
  std::unique_ptr<TriangularSolve> triangles_;
};

}  // namespace shellgraph
