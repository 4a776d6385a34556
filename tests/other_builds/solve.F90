! Solves a tridiagonal system whose solution is all ones. It does not know about the plugin.
#include <petsc/finclude/petscksp.h>
program solve
  use petscksp
  implicit none

  PetscInt, parameter :: n = 100
  PetscScalar, parameter :: diagonal = 3, minus_one = -1
  PetscInt :: first, last, i
  PetscReal :: error
  PetscErrorCode :: ierr
  Mat :: A
  Vec :: x, b
  KSP :: ksp

  PetscCallA(PetscInitialize(ierr))
  PetscCallA(MatCreate(PETSC_COMM_WORLD, A, ierr))
  PetscCallA(MatSetSizes(A, PETSC_DECIDE, PETSC_DECIDE, n, n, ierr))
  PetscCallA(MatSetFromOptions(A, ierr))
  PetscCallA(MatSetUp(A, ierr))
  PetscCallA(MatGetOwnershipRange(A, first, last, ierr))
  do i = first, last - 1
    PetscCallA(MatSetValue(A, i, i, diagonal, INSERT_VALUES, ierr))
    if (i > 0) then
      PetscCallA(MatSetValue(A, i, i - 1, minus_one, INSERT_VALUES, ierr))
      PetscCallA(MatSetValue(A, i - 1, i, minus_one, INSERT_VALUES, ierr))
    end if
  end do
  PetscCallA(MatAssemblyBegin(A, MAT_FINAL_ASSEMBLY, ierr))
  PetscCallA(MatAssemblyEnd(A, MAT_FINAL_ASSEMBLY, ierr))
  PetscCallA(MatCreateVecs(A, x, b, ierr))
  PetscCallA(MatGetRowSum(A, b, ierr))

  PetscCallA(KSPCreate(PETSC_COMM_WORLD, ksp, ierr))
  PetscCallA(KSPSetOperators(ksp, A, A, ierr))
  PetscCallA(KSPSetFromOptions(ksp, ierr))
  PetscCallA(KSPSolve(ksp, b, x, ierr))
  PetscCallA(VecShift(x, minus_one, ierr))
  PetscCallA(VecNorm(x, NORM_INFINITY, error, ierr))
  if (.not. error < 1e-3) error stop 'The solution is wrong'

  PetscCallA(KSPDestroy(ksp, ierr))
  PetscCallA(VecDestroy(b, ierr))
  PetscCallA(VecDestroy(x, ierr))
  PetscCallA(MatDestroy(A, ierr))
  PetscCallA(PetscFinalize(ierr))
end program solve
