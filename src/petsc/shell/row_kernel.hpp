// A shell's multiply as the source text of a function that gives one row of the product.
#pragma once

#include <petscmat.h>

#include "petsc/base/objects.hpp"
#include "runtime/stream.hpp"

namespace shellgraph {

#ifdef SHELLGRAPH_CAPTURES_CALLBACKS

void set_kernel(Mat A, const char *source);
void set_kernel_vec(Mat A, const char *name, Vec v);
void set_kernel_parameter(Mat A, const char *name, PetscScalar value);
// Writes all of this rank's rows, to device memory, in one launch. False if A is not just such a kernel.
bool fill_from_kernel(Mat A, Scalar *entries, std::size_t stride);

#else

[[noreturn]] inline void refuse_kernel() {
  throw Error(Error::Kind::unsupported, "Kernels from source text need the plugin and PETSc built with CUDA");
}
inline void set_kernel(Mat /*A*/, const char * /*source*/) { refuse_kernel(); }
inline void set_kernel_vec(Mat /*A*/, const char * /*name*/, Vec /*v*/) { refuse_kernel(); }
inline void set_kernel_parameter(Mat /*A*/, const char * /*name*/, PetscScalar /*value*/) { refuse_kernel(); }
inline bool fill_from_kernel(Mat /*A*/, Scalar * /*entries*/, std::size_t /*stride*/) { return false; }

#endif

}  // namespace shellgraph
