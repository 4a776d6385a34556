#include "petsc/mat/device_matrix.hpp"

#include "comm/together.hpp"
#include "petsc/reading/conversion.hpp"
#include "petsc/reading/device_values.hpp"

namespace shellgraph {

// The lower triangle of a parallel SBAIJ matrix is on other ranks, and that of a complex one may be conjugated.
bool DeviceMatrix::can_read(Mat A) {
  const bool is_whole = has_type(A, {MATSEQSBAIJ}) || (has_type(A, {MATMPISBAIJ}) && ranks_of(comm_of(A)) == 1);
  return is_aij(A) || is_baij(A) || (is_whole && !is_complex);
}

DeviceMatrix::DeviceMatrix(const CommunicatorPtr &ranks, AijRows &rows) : device_(ranks->device()) {
  SparsePattern pattern;
  together(ranks->comm(), [&] {
    pattern = rows.pattern();
    if (!is_sbaij(rows.matrix)) return;
    symmetric_ = std::make_unique<SymmetricStorage>(device_, pattern.rows, pattern.owned, rows.owned.block_size(),
                                                    mirrors_diagonal_blocks(rows.owned.matrix()));
    pattern.owned = symmetric_->whole_pattern();
  });
  make_operator(ranks, pattern, rows.owned.block_size());
}

DeviceMatrix::DeviceMatrix(const CommunicatorPtr &ranks, AijBlock &block) : device_(ranks->device()) {
  SparsePattern pattern;
  together(ranks->comm(), [&] { pattern = {block.rows(), block.rows(), block.pattern(), {}, {}}; });
  make_operator(ranks, pattern, block.block_size());
}

void DeviceMatrix::make_operator(const CommunicatorPtr &ranks, const SparsePattern &pattern, Index block_size) {
  if (block_size == 1) {
    plain_ = make_sparse_operator(ranks, pattern);
  } else {
    blocked_ = std::make_shared<BlockedOperator>(ranks, pattern, block_size);
  }
}

void DeviceMatrix::set_values(const AijBlock &owned, const AijBlock &ghost) {
  const DeviceValues stored(device_, owned), ghost_values(device_, ghost);
  const Buffer<Scalar> whole = symmetric_ ? symmetric_->whole_values(stored.data()) : Buffer<Scalar>();
  const Scalar *owned_values = symmetric_ ? whole.data() : stored.data();
  blocked_ ? blocked_->set_values(owned_values, ghost_values.data())
           : plain_.pieces->set_values(owned_values, ghost_values.data());
}

}  // namespace shellgraph
