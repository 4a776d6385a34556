/* Initializes PETSc three times, and each time leaves a recorded solver alive at PetscFinalize(). */
#include <petscshellgraph.h>
#include <stdlib.h>
#include <string.h>

static PetscErrorCode SolveAndAbandon(void) {
  Mat A;
  Vec x, b;
  KSP ksp;
  ShellGraphCounters counters;
  const char *options = getenv("PETSC_OPTIONS");

  PetscFunctionBeginUser;
  PetscCall(PetscOptionsSetValue(NULL, "-mat_type", "shellgraph"));
  PetscCheck(!options || !strstr(options, "libshellgraph"), PETSC_COMM_WORLD, PETSC_ERR_PLIB,
             "The plugin is still in the environment");
  PetscCall(MatCreateAIJ(PETSC_COMM_WORLD, 5, 5, PETSC_DETERMINE, PETSC_DETERMINE, 1, NULL, 0, NULL, &A));
  PetscCall(MatAssemblyBegin(A, MAT_FINAL_ASSEMBLY));
  PetscCall(MatAssemblyEnd(A, MAT_FINAL_ASSEMBLY));
  PetscCall(MatShift(A, 2));
  PetscCall(MatCreateVecs(A, &x, &b));
  PetscCall(VecSet(b, 1));
  PetscCall(KSPCreate(PETSC_COMM_WORLD, &ksp));
  PetscCall(KSPSetOperators(ksp, A, A));
  PetscCall(KSPSetErrorIfNotConverged(ksp, PETSC_TRUE));
  PetscCall(KSPSolve(ksp, b, x));
  PetscCall(ShellGraphGetCounters(&counters));
  PetscCheck(counters.solves == 1, PETSC_COMM_WORLD, PETSC_ERR_PLIB, "The solve was not recorded");
  PetscFunctionReturn(PETSC_SUCCESS);
}

int main(int argc, char **argv) {
  MPI_Init(&argc, &argv);
  for (int round = 0; round < 3; ++round) {
    PetscCall(PetscInitialize(&argc, &argv, NULL, NULL));
    PetscCallAbort(PETSC_COMM_WORLD, SolveAndAbandon());
    PetscCall(PetscFinalize());
  }
  return MPI_Finalize();
}
