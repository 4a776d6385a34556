#include "petsc/mat/device_matrix.hpp"

#include "comm/together.hpp"
#include "petsc/reading/conversion.hpp"

namespace shellgraph {

// On several ranks, SBAIJ's lower triangle needs the other ranks' entries. With complex scalars, it may be conjugated.
bool DeviceMatrix::can_read(Mat A, bool transposed) {
  if (is_aij(A) || transposed) return is_aij(A);
  return is_baij(A) || (is_sbaij(A) && ranks_of(comm_of(A)) == 1 && !is_complex);
}

DeviceMatrix::DeviceMatrix(const CommunicatorPtr &ranks, AijRows &rows, bool transposed) : ranks_(ranks) {
  const DevicePtr &device = ranks->device();
  if (transposed) {
    make_transpose(rows);
  } else if (is_aij(rows.matrix)) {
    plain_ = make_sparse_operator(ranks, rows.with_columns(DeviceCopy(device, rows.owned).pattern()),
                                  DeviceCopy(device, rows.ghost).pattern());
  } else {
    SparsePattern pattern = rows.pattern();
    if (is_sbaij(rows.matrix)) {
      symmetric_ = std::make_unique<SymmetricStorage>(device, pattern.rows, pattern.owned, rows.owned.block_size(),
                                                      mirrors_diagonal_blocks(rows.owned.matrix()));
      pattern.owned = symmetric_->whole_pattern();
    }
    make_from_host_pattern(pattern, rows.owned.block_size());
  }
}

DeviceMatrix::DeviceMatrix(const CommunicatorPtr &ranks, AijBlock &block) : ranks_(ranks) {
  make_from_host_pattern({block.rows(), block.rows(), block.pattern(), {}, {}}, block.block_size());
}

void DeviceMatrix::make_transpose(const AijRows &rows) {
  original_.emplace(ranks_->device(), rows);
  transpose_ = std::make_shared<MatrixTranspose>(ranks_, original_->pattern());
  original_->release_pattern();
  plain_ = make_sparse_operator(ranks_, transpose_->pattern());
  transpose_->release_pattern();
}

void DeviceMatrix::make_from_host_pattern(const SparsePattern &pattern, Index block_size) {
  expect_all_ranks(ranks_->comm());
  if (block_size == 1) {
    plain_ = make_sparse_operator(ranks_, pattern.owned_on(ranks_->device()), pattern.ghost_on(ranks_->device()));
  } else {
    blocked_ = std::make_shared<BlockedOperator>(ranks_, pattern, block_size);
  }
}

void DeviceMatrix::set_values(const AijRows &rows) {
  if (!transpose_) return set_values(rows.owned, rows.ghost);
  Buffer<Scalar> room;
  plain_.pieces->set_values(transpose_->values(original_->values(rows, room)).data(), nullptr);
}

void DeviceMatrix::set_values(const AijBlock &owned, const AijBlock &ghost) {
  const Scalar *owned_values = DeviceCopy(ranks_->device(), owned).values();
  const Scalar *ghost_values = DeviceCopy(ranks_->device(), ghost).values();
  Buffer<Scalar> whole;
  if (symmetric_) owned_values = (whole = symmetric_->whole_values(owned_values)).data();
  blocked_ ? blocked_->set_values(owned_values, ghost_values) : plain_.pieces->set_values(owned_values, ghost_values);
}

std::function<void()> DeviceMatrix::refresher(const AijRows &rows) {
  const Scalar *owned = DeviceCopy(ranks_->device(), rows.owned).values();
  const Scalar *ghost = DeviceCopy(ranks_->device(), rows.ghost).values();
  if (!transpose_) return [matrix = plain_.pieces, owned, ghost] { matrix->set_values(owned, ghost); };
  if (ranks_->size() > 1) return nullptr;
  const auto room = std::make_shared<Buffer<Scalar>>(ranks_->device(), rows.owned.entries());
  return [matrix = plain_.pieces, transpose = transpose_, room, owned] {
    transpose->write_values(owned, room->data());
    matrix->set_values(room->data(), nullptr);
  };
}

}  // namespace shellgraph
