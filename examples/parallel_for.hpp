// A loop that is a kernel on a stream, or runs on the host if the stream is null, so that the same callback serves
// with and without a GPU. A real application would launch its own kernels.
#pragma once

#include <petscshellgraph.h>

#ifdef __CUDACC__
#define HOST_AND_DEVICE __host__ __device__

template <class Body>
__global__ void parallel_for_kernel(PetscInt count, Body body) {
  const PetscInt i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) body(i);
}
#else
#define HOST_AND_DEVICE
#endif

template <class Body>
void parallel_for([[maybe_unused]] ShellGraphStream stream, PetscInt count, Body body) {
#ifdef __CUDACC__
  if (stream) {
    if (count > 0) parallel_for_kernel<<<(count + 255) / 256, 256, 0, stream>>>(count, body);
    return;
  }
#endif
  for (PetscInt i = 0; i < count; ++i) body(i);
}

// Runs body(i, x, y) for each entry of y, with the two vectors' arrays wherever they live.
template <class Body>
struct WithArrays {
  Body body;
  const PetscScalar *x;
  PetscScalar *y;
  HOST_AND_DEVICE void operator()(PetscInt i) const { body(i, x, y); }
};

template <class Body>
PetscErrorCode map_vectors(ShellGraphStream stream, Vec x, Vec y, Body body) {
  const PetscScalar *in = nullptr;
  PetscScalar *out = nullptr;
  PetscInt count = 0;
  PetscFunctionBeginUser;
  PetscCall(VecGetLocalSize(y, &count));
  PetscCall(VecGetArrayReadAndMemType(x, &in, nullptr));
  PetscCall(VecGetArrayAndMemType(y, &out, nullptr));
  parallel_for(stream, count, WithArrays<Body>{body, in, out});
  PetscCall(VecRestoreArrayAndMemType(y, &out));
  PetscCall(VecRestoreArrayReadAndMemType(x, &in));
  PetscFunctionReturn(PETSC_SUCCESS);
}

#if PETSC_VERSION_GE(3, 24, 0)
using AnyOperation = PetscErrorCodeFn *;
#else
using AnyOperation = void (*)();
#endif

inline PetscErrorCode set_multiply(Mat A, PetscErrorCode (*multiply)(Mat, Vec, Vec),
                                   MatOperation operation = MATOP_MULT) {
  return MatShellSetOperation(A, operation, reinterpret_cast<AnyOperation>(multiply));
}

// What CTest takes for "skipped".
constexpr int needs_gpu_status = 77;

inline int finish_without_gpu() {
  PetscCall(PetscPrintf(PETSC_COMM_WORLD, "This program needs a GPU.\n"));
  PetscCall(PetscFinalize());
  return needs_gpu_status;
}
