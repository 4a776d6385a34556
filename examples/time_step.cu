// One implicit step of u' = u'' + u (1 - u), the program's own kernel and the solve, as one CUDA graph.
#include <petscdevice_cuda.h>

#include "parallel_for.hpp"

constexpr PetscReal step = 0.01;

PetscErrorCode create_matrix(PetscInt size, Mat *A) {
  PetscFunctionBeginUser;
  PetscCall(MatCreateSeqAIJ(PETSC_COMM_SELF, size, size, 3, nullptr, A));
  PetscCall(MatShellGraphEnable(*A));
  PetscCall(MatSetVecType(*A, VECCUDA));
  for (PetscInt i = 0; i < size; ++i) {
    const PetscInt columns[] = {i - 1, i, i + 1 < size ? i + 1 : -1};
    const PetscScalar values[] = {-100 * step, 1 + 200 * step, -100 * step};
    PetscCall(MatSetValues(*A, 1, &i, 3, columns, values, INSERT_VALUES));
  }
  PetscCall(MatAssemblyBegin(*A, MAT_FINAL_ASSEMBLY));
  PetscCall(MatAssemblyEnd(*A, MAT_FINAL_ASSEMBLY));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode react(cudaStream_t stream, Vec u, Vec b) {
  return map_vectors(stream, u, b, [] HOST_AND_DEVICE(PetscInt i, const PetscScalar *in, PetscScalar *out) {
    out[i] = in[i] + step * in[i] * (1 - in[i]);
  });
}

int main(int argc, char **argv) {
  PetscCall(PetscInitialize(&argc, &argv, nullptr, "Captures a whole implicit time step in a CUDA graph.\n"));
  PetscBool has_gpu = PETSC_FALSE;
  PetscCall(ShellGraphHasGPU(&has_gpu));
  if (!has_gpu) return finish_without_gpu();

  constexpr int steps = 50;
  Mat A = nullptr;
  Vec u = nullptr, b = nullptr, expected = nullptr;
  KSP ksp = nullptr;
  cudaStream_t stream = nullptr;
  PetscCallCUDA(cudaStreamCreate(&stream));
  PetscCall(create_matrix(1000, &A));
  PetscCall(MatCreateVecs(A, &u, &b));
  PetscCall(VecDuplicate(u, &expected));
  PetscCall(KSPCreate(PETSC_COMM_SELF, &ksp));
  PetscCall(KSPSetOperators(ksp, A, A));
  PetscCall(KSPSetInitialGuessNonzero(ksp, PETSC_TRUE));
  PetscCall(KSPSetTolerances(ksp, 1e-12, PETSC_CURRENT, PETSC_CURRENT, PETSC_CURRENT));
  PetscCall(KSPSetErrorIfNotConverged(ksp, PETSC_TRUE));
  PetscCall(KSPSetFromOptions(ksp));

  // The steps one by one, to compare with. The first solve also sets everything up and verifies it.
  PetscCall(VecSet(expected, 0.1));
  for (int k = 0; k < steps; ++k) {
    PetscCall(react(stream, expected, b));
    PetscCallCUDA(cudaStreamSynchronize(stream));
    PetscCall(KSPSolve(ksp, b, expected));
  }

  cudaGraph_t graph = nullptr;
  cudaGraphExec_t instance = nullptr;
  PetscCall(VecSet(u, 0.1));
  PetscCallCUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  PetscCall(react(stream, u, b));
  PetscCall(KSPShellGraphSolveAsync(ksp, b, u, stream));
  PetscCallCUDA(cudaStreamEndCapture(stream, &graph));
  PetscCallCUDA(cudaGraphInstantiate(&instance, graph));
  for (int k = 0; k < steps; ++k) PetscCallCUDA(cudaGraphLaunch(instance, stream));
  PetscCall(KSPShellGraphWait(ksp));

  PetscReal difference = 0;
  PetscCall(VecAXPY(expected, -1, u));
  PetscCall(VecNorm(expected, NORM_INFINITY, &difference));
  PetscCheck(difference < 1e-9, PETSC_COMM_SELF, PETSC_ERR_PLIB, "The results differ by %g",
             static_cast<double>(difference));
  PetscCall(PetscPrintf(PETSC_COMM_SELF, "%d graph launches agree with %d separate steps\n", steps, steps));

  PetscCallCUDA(cudaGraphExecDestroy(instance));
  PetscCallCUDA(cudaGraphDestroy(graph));
  PetscCall(KSPDestroy(&ksp));
  for (Vec *v : {&u, &b, &expected}) PetscCall(VecDestroy(v));
  PetscCall(MatDestroy(&A));
  PetscCall(PetscFinalize());
  cudaStreamDestroy(stream);
  return 0;
}
