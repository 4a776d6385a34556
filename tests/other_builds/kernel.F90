! Uses each call of the Fortran module. A kernel runs with a GPU, compiles with CUDA, and is refused without.
#include <petscshellgraph.F90>
program kernel
  use petscmat
  use petscshellgraph
  implicit none

  PetscInt, parameter :: n = 20
  PetscScalar, parameter :: two = 2, three = 3
  PetscErrorCode :: ierr
  PetscBool :: has_gpu
  Mat :: A, D, S, never_made
  Vec :: weights

  PetscCallA(PetscInitialize(ierr))
  PetscCallA(ShellGraphHasGPU(has_gpu, ierr))

  PetscCallA(MatCreate(PETSC_COMM_WORLD, S, ierr))
  PetscCallA(MatSetSizes(S, PETSC_DECIDE, PETSC_DECIDE, n, n, ierr))
  PetscCallA(MatSetType(S, MATAIJ, ierr))
  PetscCallA(MatSetUp(S, ierr))
  PetscCallA(MatAssemblyBegin(S, MAT_FINAL_ASSEMBLY, ierr))
  PetscCallA(MatAssemblyEnd(S, MAT_FINAL_ASSEMBLY, ierr))
  PetscCallA(MatShift(S, two, ierr))
  PetscCallA(MatShellGraphEnable(S, ierr))
  PetscCallA(MatShellGraphComputeOperator(S, MATDENSE, D, ierr))
  call expect_diagonal(2)
  PetscCallA(MatShift(S, three, ierr))
  PetscCallA(MatShellGraphUpdateOperator(S, D, ierr))
  call expect_diagonal(5)
  call MatShellGraphEnable(never_made, ierr)
  if (ierr /= PETSC_ERR_ARG_WRONG) error stop 'A matrix that was never made was accepted'

  PetscCallA(MatCreate(PETSC_COMM_WORLD, A, ierr))
  PetscCallA(MatSetSizes(A, PETSC_DECIDE, PETSC_DECIDE, n, n, ierr))
  PetscCallA(MatSetType(A, MATSHELL, ierr))
  PetscCallA(MatSetUp(A, ierr))
  PetscCallA(MatShellGraphEnable(A, ierr))
  PetscCallA(MatCreateVecs(A, weights, PETSC_NULL_VEC, ierr))
  PetscCallA(VecSet(weights, two, ierr))
#ifdef PETSC_HAVE_CUDA
  PetscCallA(MatShellGraphSetKernelVec(A, 'weights  ', weights, ierr))
  PetscCallA(MatShellGraphSetKernelParameter(A, 'shift', three, ierr))
  call MatShellGraphSetKernel(A, 'return misspelt * x[i];', ierr)
  if (ierr /= PETSC_ERR_ARG_WRONG) error stop 'A wrong kernel was accepted'
  PetscCallA(MatShellGraphSetKernel(A, 'return (2 * weights[i] + shift) * x[i];', ierr))
  if (has_gpu) then
    PetscCallA(MatShellGraphUpdateOperator(A, D, ierr))
    call expect_diagonal(7)
  end if
#else
  call MatShellGraphSetKernelVec(A, 'weights', weights, ierr)
  if (ierr /= PETSC_ERR_SUP) error stop 'A vector was accepted without CUDA'
  call MatShellGraphSetKernelParameter(A, 'shift', three, ierr)
  if (ierr /= PETSC_ERR_SUP) error stop 'A parameter was accepted without CUDA'
  call MatShellGraphSetKernel(A, 'return x[i];', ierr)
  if (ierr /= PETSC_ERR_SUP) error stop 'A kernel was accepted without CUDA'
#endif

  PetscCallA(VecDestroy(weights, ierr))
  PetscCallA(MatDestroy(A, ierr))
  PetscCallA(MatDestroy(D, ierr))
  PetscCallA(MatDestroy(S, ierr))
  PetscCallA(PetscFinalize(ierr))

contains

  subroutine expect_diagonal(entry)
    integer, intent(in) :: entry
    PetscReal :: norm
    PetscCallA(MatNorm(D, NORM_FROBENIUS, norm, ierr))
    if (.not. abs(norm**2 / n - entry**2) < 1e-3) error stop 'The assembled matrix is wrong'
  end subroutine
end program kernel
