#include "petsc/mat/device_matrix.hpp"

#include "comm/together.hpp"
#include "petsc/reading/conversion.hpp"
#include "petsc/reading/device_values.hpp"

namespace shellgraph {

// On several ranks, a transpose and SBAIJ's lower triangle need the other ranks' entries. With complex scalars, that
// triangle may be conjugated.
bool DeviceMatrix::can_read(Mat A, bool transposed) {
  const bool is_on_one_rank = ranks_of(comm_of(A)) == 1;
  if (transposed) return is_aij(A) && is_on_one_rank;
  return is_aij(A) || is_baij(A) || (is_sbaij(A) && is_on_one_rank && !is_complex);
}

DeviceMatrix::DeviceMatrix(const CommunicatorPtr &ranks, AijRows &rows, bool transposed) : device_(ranks->device()) {
  SparsePattern pattern;
  together(ranks->comm(), [&] {
    pattern = rows.pattern();
    if (transposed) {
      transposition_ = std::make_unique<Transposition>(device_, pattern.rows, pattern.owned_columns, pattern.owned);
      pattern = {pattern.owned_columns, pattern.rows, transposition_->pattern(), {}, {}};
    }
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
  Buffer<Scalar> rearranged;
  if (symmetric_) rearranged = symmetric_->whole_values(stored.data());
  if (transposition_) rearranged = transposition_->values(stored.data());
  const Scalar *owned_values = symmetric_ || transposition_ ? rearranged.data() : stored.data();
  blocked_ ? blocked_->set_values(owned_values, ghost_values.data())
           : plain_.pieces->set_values(owned_values, ghost_values.data());
}

}  // namespace shellgraph
