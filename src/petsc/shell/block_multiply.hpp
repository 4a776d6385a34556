// A shell's product with a dense matrix, as the application has given it.
#pragma once

#include <petscshellgraph.h>

#include <functional>

#include "petsc/base/objects.hpp"

namespace shellgraph {

// The parts of one of PETSc's product operations. Only `numeric` must be there.
struct BlockMultiply {
  PetscErrorCode (*symbolic)(Mat A, Mat X, Mat Y, void **data) = nullptr;
  std::function<PetscErrorCode(Mat A, Mat X, Mat Y, void *data)> numeric;
  PetscErrorCode (*destroy)(void *data) = nullptr;
  std::uint64_t serial = 0;  // Differs from all others.

  void release(void *data) const;
};

// Takes note of what MatShellSetMatProductOperation() is given from now on, since PETSc has no getter for it.
void watch_product_operations(Mat shell);
void set_block_multiply(Mat shell, MatShellGraphBlockFn *multiply);
void copy_block_multiplies(Mat from, Mat to);
// The one for dense matrices that go with the shell's vectors, or null.
const BlockMultiply *block_multiply_of(Mat shell, bool transposed);

}  // namespace shellgraph
