/* A solve on a DMDA, for the tests of how the plugin starts. It changes to the folder that CASE_DIRECTORY names before
   PetscInitialize(). With -late it asks for the plugin in code, and for CUDA vectors, once its scatter exists. */
#include <petscdmda.h>
#include <petscksp.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv) {
  const char *directory = getenv("CASE_DIRECTORY");
  DM dm;
  Mat A;
  Vec x, b, ghosted;
  KSP ksp;
  PetscBool asks_late;
  PetscReal largest;

  if (directory && chdir(directory) != 0) return 1;
  PetscCall(PetscInitialize(&argc, &argv, NULL, NULL));
  PetscCall(PetscOptionsHasName(NULL, NULL, "-late", &asks_late));
  PetscCall(DMDACreate1d(PETSC_COMM_WORLD, DM_BOUNDARY_NONE, 400, 1, 1, NULL, &dm));
  PetscCall(DMSetFromOptions(dm));
  PetscCall(DMSetUp(dm));
  if (asks_late) PetscCall(DMSetVecType(dm, VECCUDA));
  if (asks_late) PetscCall(DMSetMatType(dm, "shellgraph"));
  PetscCall(DMCreateMatrix(dm, &A));
  PetscCall(MatShift(A, 2));
  PetscCall(DMCreateGlobalVector(dm, &b));
  PetscCall(DMCreateLocalVector(dm, &ghosted));
  PetscCall(VecDuplicate(b, &x));
  PetscCall(VecSet(b, 1));
  PetscCall(KSPCreate(PETSC_COMM_WORLD, &ksp));
  PetscCall(KSPSetOperators(ksp, A, A));
  PetscCall(KSPSetFromOptions(ksp));
  PetscCall(KSPSolve(ksp, b, x));
  PetscCall(DMGlobalToLocal(dm, x, INSERT_VALUES, ghosted));
  PetscCall(VecShift(ghosted, -0.5));
  PetscCall(VecNorm(ghosted, NORM_INFINITY, &largest));
  PetscCheck(largest < 1e-4, PETSC_COMM_SELF, PETSC_ERR_NOT_CONVERGED, "The error is %g", (double)largest);
  PetscCall(KSPDestroy(&ksp));
  PetscCall(MatDestroy(&A));
  PetscCall(VecDestroy(&x));
  PetscCall(VecDestroy(&b));
  PetscCall(VecDestroy(&ghosted));
  PetscCall(DMDestroy(&dm));
  return PetscFinalize();
}
