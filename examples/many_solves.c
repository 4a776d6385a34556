/* Several right-hand sides as one KSPMatSolve(), and then as solves that overlap on streams of their own. */
#include <petscshellgraph.h>

#ifdef SHELLGRAPH_HAVE_CUDA
#include <cuda_runtime.h>
#endif

enum { size = 200, columns = 8 };

static PetscErrorCode CreateMatrix(VecType type, Mat *A) {
  PetscFunctionBeginUser;
  PetscCall(MatCreateSeqAIJ(PETSC_COMM_SELF, size, size, 3, NULL, A));
  PetscCall(MatShellGraphEnable(*A));
  PetscCall(MatSetVecType(*A, type));
  for (PetscInt i = 0; i < size; ++i) {
    const PetscInt places[] = {i - 1, i, i + 1 < size ? i + 1 : -1};
    const PetscScalar values[] = {-1, 3, -1};
    PetscCall(MatSetValues(*A, 1, &i, 3, places, values, INSERT_VALUES));
  }
  PetscCall(MatAssemblyBegin(*A, MAT_FINAL_ASSEMBLY));
  PetscCall(MatAssemblyEnd(*A, MAT_FINAL_ASSEMBLY));
  PetscFunctionReturn(PETSC_SUCCESS);
}

int main(int argc, char **argv) {
  PetscBool has_gpu = PETSC_FALSE;
  Mat A = NULL, B = NULL, X = NULL;
  KSP solvers[columns];
  Vec b[columns], x[columns];
  ShellGraphStream streams[columns] = {NULL};

  PetscCall(PetscInitialize(&argc, &argv, NULL, "Solves for several right-hand sides, in two ways.\n"));
  PetscCall(ShellGraphHasGPU(&has_gpu));
  VecType type = has_gpu && PetscDefined(HAVE_CUDA) ? VECCUDA : VECSTANDARD;
  PetscCall(CreateMatrix(type, &A));
  PetscCall(MatCreateDenseFromVecType(PETSC_COMM_SELF, type, size, columns, size, columns, size, NULL, &B));
  PetscCall(MatSetRandom(B, NULL));
  PetscCall(MatDuplicate(B, MAT_DO_NOT_COPY_VALUES, &X));
  for (int k = 0; k < columns; ++k) {
    PetscCall(KSPCreate(PETSC_COMM_SELF, &solvers[k]));
    PetscCall(KSPSetOperators(solvers[k], A, A));
    PetscCall(KSPSetFromOptions(solvers[k]));
    PetscCall(MatCreateVecs(A, &x[k], &b[k]));
    PetscCall(MatGetColumnVector(B, b[k], k));
#ifdef SHELLGRAPH_HAVE_CUDA
    if (has_gpu) cudaStreamCreate(&streams[k]);
#endif
  }

  PetscCall(KSPMatSolve(solvers[0], B, X));

  for (int k = 0; k < columns; ++k) PetscCall(KSPShellGraphSolveAsync(solvers[k], b[k], x[k], streams[k]));
  for (int k = 0; k < columns; ++k) PetscCall(KSPShellGraphWait(solvers[k]));

  for (int k = 0; k < columns; ++k) {
    PetscReal difference = 0;
    PetscCall(MatGetColumnVector(X, b[k], k));
    PetscCall(VecAXPY(x[k], -1, b[k]));
    PetscCall(VecNorm(x[k], NORM_INFINITY, &difference));
    PetscCheck(difference < 1e-4, PETSC_COMM_SELF, PETSC_ERR_PLIB, "The results differ by %g", (double)difference);
    PetscCall(KSPDestroy(&solvers[k]));
    PetscCall(VecDestroy(&b[k]));
    PetscCall(VecDestroy(&x[k]));
#ifdef SHELLGRAPH_HAVE_CUDA
    if (has_gpu) cudaStreamDestroy(streams[k]);
#endif
  }
  PetscCall(PetscPrintf(PETSC_COMM_SELF, "Both ways agree for %d columns\n", columns));
  PetscCall(MatDestroy(&A));
  PetscCall(MatDestroy(&B));
  PetscCall(MatDestroy(&X));
  PetscCall(PetscFinalize());
  return 0;
}
