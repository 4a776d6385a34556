// The inverse of a matrix's diagonal, or of the blocks on it. All arrays are in the device's memory, and the matrix's
// columns must ascend in each row.
#pragma once

#include "kernels/pattern.hpp"

namespace shellgraph {

struct DiagonalRule {
  bool takes_magnitude = false;
  bool replaces_zeros = true;  // By ones. Otherwise their inverse is zero too.
  // l1-Jacobi takes the sum of a row's magnitudes. If zeros are replaced, that also gets the diagonal's sign, as in
  // PETSc.
  bool sums_row = false;
};

struct SparseBlock {
  CsrPattern pattern;
  const Scalar *values = nullptr;
};

// `ghost` has the rest of the rows, which only a sum needs. It neither allocates nor waits.
void invert_diagonal(const Device &device, Index rows, SparseBlock owned, SparseBlock ghost, DiagonalRule rule,
                     Scalar *inverse);

class BlockInverses {
 public:
  // For each row, where its part of the inverse starts, and the first row of its block.
  BlockInverses(const DevicePtr &device, const std::vector<Index> &starts, const std::vector<Index> &first_rows);

  // It neither allocates nor waits.
  void compute(CsrPattern matrix, const Scalar *values);
  // Waits for the device, and tells whether any block has been singular since the last call.
  bool has_failed();
  const Buffer<Scalar> &values() const { return values_; }  // By rows.

 private:
  DevicePtr device_;
  Buffer<Index> starts_, first_rows_;
  Buffer<Scalar> blocks_, values_;
  Buffer<int> has_failed_;
};

}  // namespace shellgraph
