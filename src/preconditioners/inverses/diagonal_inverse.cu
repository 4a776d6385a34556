#include <utility>

#include "kernels/launch.hpp"
#include "preconditioners/inverses/diagonal_inverse.hpp"
#include "preconditioners/small_blocks.hpp"

namespace shellgraph {

void invert_diagonal(const Device &device, Index rows, SparseBlock owned, SparseBlock ghost, DiagonalRule rule,
                     Scalar *inverse) {
  run_for_each(device, rows, [=] SG_HD(Index row) {
    const Index at = owned.pattern.place_of(row, row);
    Scalar entry = at < 0 ? Scalar(0) : owned.values[at];
    if (rule.sums_row) {
      Real sum = 0;
      for (const SparseBlock &block : {owned, ghost}) {
        for (Index k = 0; k < block.pattern.length(row); ++k)
          sum += magnitude(block.values[block.pattern.starts[row] + k]);
      }
      entry = rule.replaces_zeros && real_part(entry) < 0 ? -sum : sum;
    }
    if (!is_zero(entry)) entry = Real(1) / entry;
    if (rule.takes_magnitude) entry = magnitude(entry);
    inverse[row] = rule.replaces_zeros && is_zero(entry) ? Scalar(1) : entry;
  });
}

BlockInverses::BlockInverses(const DevicePtr &device, const std::vector<Index> &starts,
                             const std::vector<Index> &first_rows)
    : device_(device),
      starts_(device, starts),
      first_rows_(device, first_rows),
      blocks_(device, starts.back()),
      values_(device, starts.back()),
      has_failed_(device, 1, Memory::mapped) {}

void BlockInverses::compute(CsrPattern matrix, const Scalar *values) {
  const Index *starts = starts_.data(), *first_rows = first_rows_.data();
  Scalar *blocks = blocks_.data(), *inverses = values_.data();
  int *has_failed = has_failed_.data();
  const auto rows = static_cast<Index>(first_rows_.size());
  run_for_each(*device_, rows, [=] SG_HD(Index row) {
    for (Index k = 0; k < starts[row + 1] - starts[row]; ++k) {
      const Index at = matrix.place_of(row, first_rows[row] + k);
      blocks[starts[row] + k] = at < 0 ? Scalar(0) : values[at];
    }
  });
  run_for_each(*device_, rows, [=] SG_HD(Index row) {
    if (first_rows[row] != row) return;
    const Index size = starts[row + 1] - starts[row];
    // PETSc takes a tiny single entry for a zero pivot.
    const bool is_tiny = size == 1 && magnitude(blocks[starts[row]]) < epsilon;
    if (is_tiny || !invert_block(size, blocks + starts[row], inverses + starts[row])) *has_failed = 1;
  });
}

bool BlockInverses::has_failed() {
  device_->wait();
  return std::exchange(*has_failed_.data(), 0) != 0;
}

}  // namespace shellgraph
