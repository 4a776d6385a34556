// Fills in the lower triangle of a symmetric matrix of which only the upper one is stored.
#pragma once

#include <vector>

#include "kernels/sliced/sliced_matrix.hpp"

namespace shellgraph {

class SymmetricStorage {
 public:
  // The pattern's entries are square blocks, stored by columns. With `mirrors_diagonal_blocks`, only the upper triangle
  // of a block on the diagonal is read too.
  SymmetricStorage(const DevicePtr &device, Index size, CsrPattern upper, Index block_size,
                   bool mirrors_diagonal_blocks);

  CsrPattern whole_pattern() const { return {starts_.data(), columns_.data()}; }
  // Both are in the device's memory.
  Buffer<Scalar> whole_values(const Scalar *upper) const;

  struct Source {
    enum class Form : Index { as_stored, transposed, upper_half };

    Index entry;
    Form form;
  };

 private:
  DevicePtr device_;
  Index block_size_;
  std::vector<Index> starts_, columns_;
  Buffer<Source> sources_;
};

}  // namespace shellgraph
