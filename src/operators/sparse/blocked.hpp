// An assembled matrix of small dense blocks, distributed by rows. It reads one column index for each block.
//
// It uses the slices of the blocks' pattern, and has a warp for each row within the blocks of a slice.
#pragma once

#include "operators/sparse/sparse.hpp"

namespace shellgraph {

class BlockedOperator final : public Operator {
 public:
  // Collective. The pattern counts blocks.
  BlockedOperator(const CommunicatorPtr &ranks, const SparsePattern &pattern, Index block_size);

  // In the order of the two patterns, with each block stored by columns, and in the device's memory.
  void set_values(const Scalar *owned, const Scalar *ghost);

  void record_steps(Recorder &record, const Scalar *x, Scalar *y) const override;
  double flops() const override { return flops_; }

 private:
  DevicePtr device_;
  Index block_size_;
  double flops_;
  std::unique_ptr<Halo> halo_;
  std::unique_ptr<SlicedMatrix> slices_;
  Buffer<Index> owned_starts_, ghost_starts_;
  Buffer<Scalar> values_;
};

}  // namespace shellgraph
