// Preconditioners that are applied as a dense inverse. read_svd() finds its entries, for any of them.
#pragma once

#include "petsc/pc/readers.hpp"

namespace shellgraph {

// PCSVD, with care for a singular matrix.
OperatorPtr read_pseudo_inverse(Reading &reading, PC pc, bool transposed);

// The factors of a small dense matrix, such as an explicit Schur complement, become an inverse too.
bool is_small_and_dense(PC pc);

template <auto read_sparse>
OperatorPtr read_dense_or(Reading &reading, PC pc, bool transposed) {
  return (is_small_and_dense(pc) ? read_svd : read_sparse)(reading, pc, transposed);
}

template <auto estimate_sparse>
Cost estimate_dense_or(PC pc) {
  return (is_small_and_dense(pc) ? estimate_svd : estimate_sparse)(pc);
}

}  // namespace shellgraph
