/* Finds the eigenvalue of a 1D Laplacian nearest to a target, with SLEPc. It does not know about the plugin. */
#include <slepceps.h>

int main(int argc, char **argv) {
  const PetscInt n = 60;
  const PetscReal exact = 2 - 2 * PetscCosReal(PETSC_PI / (n + 1));
  PetscInt first, end;
  PetscScalar found;
  Mat A;
  EPS eps;

  PetscCall(SlepcInitialize(&argc, &argv, NULL, NULL));
  PetscCall(MatCreate(PETSC_COMM_WORLD, &A));
  PetscCall(MatSetSizes(A, PETSC_DECIDE, PETSC_DECIDE, n, n));
  PetscCall(MatSetFromOptions(A));
  PetscCall(MatSetUp(A));
  PetscCall(MatGetOwnershipRange(A, &first, &end));
  for (PetscInt i = first; i < end; ++i) {
    PetscCall(MatSetValue(A, i, i, 2, INSERT_VALUES));
    if (i > 0) PetscCall(MatSetValue(A, i, i - 1, -1, INSERT_VALUES));
    if (i < n - 1) PetscCall(MatSetValue(A, i, i + 1, -1, INSERT_VALUES));
  }
  PetscCall(MatAssemblyBegin(A, MAT_FINAL_ASSEMBLY));
  PetscCall(MatAssemblyEnd(A, MAT_FINAL_ASSEMBLY));

  PetscCall(EPSCreate(PETSC_COMM_WORLD, &eps));
  PetscCall(EPSSetOperators(eps, A, NULL));
  PetscCall(EPSSetProblemType(eps, EPS_HEP));
  /* Not zero, so that the solver gets a shifted copy of the matrix. */
  PetscCall(EPSSetTarget(eps, -0.01));
  PetscCall(EPSSetWhichEigenpairs(eps, EPS_TARGET_MAGNITUDE));
  PetscCall(EPSSetFromOptions(eps));
  PetscCall(EPSSolve(eps));
  PetscCall(EPSGetEigenvalue(eps, 0, &found, NULL));
  PetscCheck(PetscAbsScalar(found - exact) < 1e-7 * exact, PETSC_COMM_WORLD, PETSC_ERR_NOT_CONVERGED,
             "The eigenvalue is %g, not %g", (double)PetscRealPart(found), (double)exact);
  PetscCall(PetscPrintf(PETSC_COMM_WORLD, "result: %.9e\n", (double)PetscRealPart(found)));

  PetscCall(EPSDestroy(&eps));
  PetscCall(MatDestroy(&A));
  PetscCall(SlepcFinalize());
  return 0;
}
