// An assembled matrix, distributed by rows.
#pragma once

#include "comm/halo.hpp"
#include "kernels/sparse_product.hpp"
#include "operators/operator.hpp"

namespace shellgraph {

struct SparsePattern {
  Index rows = 0;
  Index owned_columns = 0;
  CsrPattern owned;
  CsrPattern ghost;
  std::vector<std::int64_t> ghost_columns;  // Global indices, ascending.
};

class SparseOperator final : public Operator {
 public:
  // Collective.
  SparseOperator(const CommunicatorPtr &ranks, const SparsePattern &pattern);

  // In the order of the two patterns, and in the device's memory.
  void set_values(const Scalar *owned, const Scalar *ghost) { matrix_->set_values(owned, ghost); }
  // The same from the host's memory.
  void upload_values(const Scalar *owned, const Scalar *ghost);

  void apply(Recorder &record, const Scalar *x, Scalar *y) const override;
  double flops() const override { return 2.0 * static_cast<double>(owned_entries_ + ghost_entries_); }

  // The rows that are computed while the ghosts of x travel, and those that follow.
  SparseProduct early_rows(const Scalar *x) const;
  SparseProduct late_rows(const Scalar *x) const;
  void fetch_ghosts(Program &program, const Scalar *x, const Program::Recording &meanwhile) const;

 private:
  bool overlaps() const;

  DevicePtr device_;
  std::size_t owned_entries_;
  std::size_t ghost_entries_;
  std::unique_ptr<Halo> halo_;
  std::unique_ptr<SlicedMatrix> matrix_;
};

}  // namespace shellgraph
