#include "comm/together.hpp"
#include "operators/product.hpp"
#include "operators/sparse/sparse.hpp"

namespace shellgraph {

SparseOperator::SparseOperator(const CommunicatorPtr &ranks, const DistributedPattern &pattern,
                               const DevicePattern &ghost)
    : Operator(pattern.rows(), pattern.owned_columns),
      device_(ranks->device()),
      owned_entries_(pattern.local.entries()),
      ghost_entries_(ghost.entries()),
      halo_(ranks->create_halo(pattern.owned_columns, pattern.ghost_columns)) {
  together(ranks->comm(), [&] {
    matrix_ = std::make_unique<SlicedMatrix>(device_, pattern.owned_columns, !pattern.ghost_columns.empty(),
                                             pattern.local, ghost);
  });
}

void SparseOperator::upload_values(const Scalar *owned, const Scalar *ghost) {
  if (!device_->is_gpu()) return set_values(owned, ghost);
  Buffer<Scalar> owned_copy(device_, owned_entries_);
  Buffer<Scalar> ghost_copy(device_, ghost_entries_);
  owned_copy.upload(owned);
  ghost_copy.upload(ghost);
  set_values(owned_copy.data(), ghost_copy.data());
}

void SparseOperator::record_steps(Recorder &record, const Scalar *x, Scalar *y) const {
  for_product(record, product(*this, x, y), [=] SG_HD(Index i, Scalar value) { y[i] = value; });
}

// Computing the interior rows while the ghosts travel costs one more launch, which a short product does not repay.
bool SparseOperator::overlaps() const {
  constexpr std::size_t fewest_entries = 200'000;
  return halo_ && halo_->leaves_device_idle() && (owned_entries_ >= fewest_entries || !device_->is_gpu());
}

SparseProduct SparseOperator::early_rows(const Scalar *x) const {
  return {overlaps() ? matrix_->interior() : SlicedView{}, x, nullptr};
}

SparseProduct SparseOperator::late_rows(const Scalar *x) const {
  return {overlaps() ? matrix_->boundary() : matrix_->all(), x, halo_ ? halo_->ghosts() : nullptr};
}

void SparseOperator::fetch_ghosts(Program &program, const Scalar *x, const Program::Recording &meanwhile) const {
  if (halo_) halo_->exchange(program, x, meanwhile);
}

}  // namespace shellgraph
