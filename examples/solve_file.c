/* An ordinary PETSc program, which never mentions the plugin. Try it with and without -mat_type shellgraph. */
static const char help[] =
    "Solves A x = A (1, ..., 1) for a matrix from a file.\n"
    "  -f FILE    Matrix Market or PETSc binary\n"
    "  -solves N  Solve N times, with new vectors each time\n";

#include <petscksp.h>

#include "matrix_file.h"

static PetscErrorCode Solve(KSP ksp, Mat A) {
  Vec x, b;
  PetscInt iterations, size;
  PetscReal norm, error;
  KSPConvergedReason reason;

  PetscFunctionBeginUser;
  PetscCall(MatCreateVecs(A, &x, &b));
  PetscCall(VecSet(x, 1));
  PetscCall(MatMult(A, x, b));
  PetscCall(VecZeroEntries(x));
  PetscCall(KSPSolve(ksp, b, x));
  PetscCall(KSPGetIterationNumber(ksp, &iterations));
  PetscCall(KSPGetConvergedReason(ksp, &reason));
  PetscCall(VecGetSize(x, &size));
  PetscCall(VecNorm(x, NORM_2, &norm));
  PetscCall(VecShift(x, -1));
  PetscCall(VecNorm(x, NORM_2, &error));
  PetscCall(PetscPrintf(
      PETSC_COMM_WORLD, "%s after %" PetscInt_FMT " iterations; norm of solution %.8e, relative error %.1e\n",
      KSPConvergedReasons[reason], iterations, (double)norm, (double)(error / PetscSqrtReal(PetscMax(size, 1)))));
  PetscCall(VecDestroy(&x));
  PetscCall(VecDestroy(&b));
  PetscFunctionReturn(PETSC_SUCCESS);
}

int main(int argc, char **argv) {
  char path[PETSC_MAX_PATH_LEN] = "";
  PetscInt solves = 1, rows, columns;
  Mat A;
  KSP ksp;

  PetscCall(PetscInitialize(&argc, &argv, NULL, help));
  PetscCall(PetscOptionsGetString(NULL, NULL, "-f", path, sizeof(path), NULL));
  PetscCall(PetscOptionsGetInt(NULL, NULL, "-solves", &solves, NULL));
  PetscCheck(path[0], PETSC_COMM_WORLD, PETSC_ERR_USER_INPUT, "Name a matrix file with -f");

  PetscCall(MatCreate(PETSC_COMM_WORLD, &A));
  PetscCall(MatSetFromOptions(A));
  PetscCall(LoadMatrixFile(A, path));
  PetscCall(MatGetSize(A, &rows, &columns));
  PetscCheck(rows == columns, PETSC_COMM_WORLD, PETSC_ERR_USER_INPUT, "The matrix in %s is not square", path);
  PetscCall(KSPCreate(PETSC_COMM_WORLD, &ksp));
  PetscCall(KSPSetOperators(ksp, A, A));
  PetscCall(KSPSetFromOptions(ksp));
  for (PetscInt k = 0; k < solves; ++k) PetscCall(Solve(ksp, A));

  PetscCall(KSPDestroy(&ksp));
  PetscCall(MatDestroy(&A));
  PetscCall(PetscFinalize());
  return 0;
}
