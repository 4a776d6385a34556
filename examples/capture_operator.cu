// Assembles a shell matrix, and applies it in a loop, inside the program's own CUDA graphs.
#include <petscdevice_cuda.h>

#include "parallel_for.hpp"

struct Stencil {
  PetscInt size;
  cudaStream_t stream;
  PetscScalar *diagonal;  // On the device.
};

PetscErrorCode multiply(Mat A, Vec x, Vec y) {
  Stencil *context = nullptr;
  PetscFunctionBeginUser;
  PetscCall(MatShellGetContext(A, &context));
  const Stencil s = *context;
  PetscCall(map_vectors(s.stream, x, y, [=] HOST_AND_DEVICE(PetscInt i, const PetscScalar *in, PetscScalar *out) {
    out[i] = *s.diagonal * in[i] - (i > 0 ? in[i - 1] : 0) - 2 * (i + 1 < s.size ? in[i + 1] : 0);
  }));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode end_capture(cudaStream_t stream, cudaGraphExec_t *instance) {
  cudaGraph_t graph = nullptr;
  PetscFunctionBeginUser;
  PetscCallCUDA(cudaStreamEndCapture(stream, &graph));
  PetscCallCUDA(cudaGraphInstantiate(instance, graph));
  PetscCallCUDA(cudaGraphDestroy(graph));
  PetscFunctionReturn(PETSC_SUCCESS);
}

// Compares with PETSc's own assembly, and with three direct products.
PetscErrorCode check(Mat A, Mat D, Vec x, Vec cubed) {
  Mat expected = nullptr;
  Vec u = nullptr;
  Vec v = nullptr;
  PetscBool same_matrix = PETSC_FALSE;
  PetscBool same_vector = PETSC_FALSE;
  PetscFunctionBeginUser;
  PetscCall(MatComputeOperator(A, MATDENSECUDA, &expected));
  PetscCall(MatEqual(expected, D, &same_matrix));
  PetscCall(MatCreateVecs(A, &u, &v));
  PetscCall(MatMult(A, x, u));
  PetscCall(MatMult(A, u, v));
  PetscCall(MatMult(A, v, u));
  PetscCall(VecEqual(u, cubed, &same_vector));
  PetscCheck(same_matrix && same_vector, PETSC_COMM_SELF, PETSC_ERR_PLIB, "The graph's results differ from PETSc's");
  PetscCall(VecDestroy(&u));
  PetscCall(VecDestroy(&v));
  PetscCall(MatDestroy(&expected));
  PetscFunctionReturn(PETSC_SUCCESS);
}

int main(int argc, char **argv) {
  PetscCall(PetscInitialize(&argc, &argv, nullptr, "Captures operator assembly and MatMult() in a CUDA graph.\n"));
  PetscBool has_gpu = PETSC_FALSE;
  PetscCall(ShellGraphHasGPU(&has_gpu));
  if (!has_gpu) return finish_without_gpu();

  Stencil stencil{100, nullptr, nullptr};
  PetscCall(PetscOptionsGetInt(nullptr, nullptr, "-n", &stencil.size, nullptr));
  PetscCallCUDA(cudaStreamCreate(&stencil.stream));
  PetscCallCUDA(cudaMalloc(&stencil.diagonal, sizeof(PetscScalar)));
  Mat A = nullptr;
  PetscCall(MatCreateShellGraph(PETSC_COMM_SELF, stencil.size, stencil.size, stencil.size, stencil.size, &stencil, &A));
  PetscCall(set_multiply(A, multiply));
  PetscCall(MatShellGraphSetStream(A, stencil.stream));

  Mat D = nullptr;
  cudaGraphExec_t assembly = nullptr;
  PetscCallCUDA(cudaStreamBeginCapture(stencil.stream, cudaStreamCaptureModeGlobal));
  PetscCall(MatShellGraphComputeOperator(A, MATDENSECUDA, &D));
  PetscCall(end_capture(stencil.stream, &assembly));

  Vec powers[4] = {};
  cudaGraphExec_t products = nullptr;
  for (Vec &power : powers) PetscCall(MatCreateVecs(A, &power, nullptr));
  PetscCall(VecSet(powers[0], 1));
  PetscCallCUDA(cudaStreamBeginCapture(stencil.stream, cudaStreamCaptureModeGlobal));
  for (int k = 0; k < 3; ++k) PetscCall(MatMult(A, powers[k], powers[k + 1]));
  PetscCall(end_capture(stencil.stream, &products));

  for (const PetscScalar diagonal : {4.0, 5.0, 6.0}) {
    PetscCallCUDA(cudaMemcpy(stencil.diagonal, &diagonal, sizeof(diagonal), cudaMemcpyHostToDevice));
    PetscCallCUDA(cudaGraphLaunch(assembly, stencil.stream));
    PetscCallCUDA(cudaGraphLaunch(products, stencil.stream));
    PetscCallCUDA(cudaStreamSynchronize(stencil.stream));
    PetscCall(check(A, D, powers[0], powers[3]));
    PetscCall(PetscPrintf(PETSC_COMM_SELF, "Diagonal %g: the graph's results equal PETSc's\n",
                          static_cast<double>(diagonal)));
  }

  // The multiply writes to nothing but y, so an assembly may run its columns side by side.
  PetscCall(MatShellGraphSetReentrant(A, PETSC_TRUE));
  PetscCall(MatZeroEntries(D));
  PetscCall(MatShellGraphUpdateOperator(A, D));
  PetscCall(check(A, D, powers[0], powers[3]));

  PetscCallCUDA(cudaGraphExecDestroy(assembly));
  PetscCallCUDA(cudaGraphExecDestroy(products));
  for (Vec &power : powers) PetscCall(VecDestroy(&power));
  PetscCall(MatDestroy(&D));
  PetscCall(MatDestroy(&A));
  PetscCall(PetscFinalize());
  cudaFree(stencil.diagonal);
  cudaStreamDestroy(stencil.stream);
  return 0;
}
