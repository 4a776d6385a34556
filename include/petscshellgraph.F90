! The Fortran module for kernels from source text and for assembly. See petscshellgraph.h for what each call does.
! Compile this file with your program, or #include it at the top of one file.
#include <petsc/finclude/petscmat.h>
module petscshellgraph
  use, intrinsic :: iso_c_binding
  use petscmat
  implicit none
  private
  public :: MatShellGraphEnable, MatShellGraphSetKernel, MatShellGraphSetKernelVec, MatShellGraphSetKernelParameter
  public :: MatShellGraphComputeOperator, MatShellGraphUpdateOperator, ShellGraphHasGPU

  interface
    integer(c_int) function c_enable(A) bind(C, name='MatShellGraphEnable')
      import
      integer(c_intptr_t), value :: A
    end function

    integer(c_int) function c_set_kernel(A, source) bind(C, name='MatShellGraphSetKernel')
      import
      integer(c_intptr_t), value :: A
      character(kind=c_char), intent(in) :: source(*)
    end function

    integer(c_int) function c_set_vec(A, name, v) bind(C, name='MatShellGraphSetKernelVec')
      import
      integer(c_intptr_t), value :: A, v
      character(kind=c_char), intent(in) :: name(*)
    end function

    integer(c_int) function c_set_parameter(A, name, scalar) bind(C, name='MatShellGraphSetKernelParameter')
      import
      integer(c_intptr_t), value :: A
      character(kind=c_char), intent(in) :: name(*)
#ifdef PETSC_USE_COMPLEX
      PetscScalar, value :: scalar
#elif defined(PETSC_USE_REAL_SINGLE)
      real(c_float), value :: scalar
#else
      real(c_double), value :: scalar
#endif
    end function

    integer(c_int) function c_compute(A, type, D) bind(C, name='MatShellGraphComputeOperator')
      import
      integer(c_intptr_t), value :: A
      character(kind=c_char), intent(in) :: type(*)
      integer(c_intptr_t), intent(inout) :: D
    end function

    integer(c_int) function c_update(A, D) bind(C, name='MatShellGraphUpdateOperator')
      import
      integer(c_intptr_t), value :: A, D
    end function

    integer(c_int) function c_has_gpu(has) bind(C, name='ShellGraphHasGPU')
      import
      integer(c_int), intent(inout) :: has
    end function
  end interface

contains

  ! PETSc marks a Fortran object that does not exist with a small negative number. C gets a null, and names the argument.
  integer(c_intptr_t) function handle(v)
    PetscFortranAddr, intent(in) :: v
    handle = merge(0_c_intptr_t, int(v, c_intptr_t), v < 0 .and. v > -16)
  end function

  subroutine MatShellGraphEnable(A, ierr)
    Mat, intent(in) :: A
    PetscErrorCode, intent(out) :: ierr
    ierr = c_enable(handle(A%v))
  end subroutine

  subroutine MatShellGraphSetKernel(A, source, ierr)
    Mat, intent(in) :: A
    character(*), intent(in) :: source
    PetscErrorCode, intent(out) :: ierr
    ierr = c_set_kernel(handle(A%v), trim(source)//c_null_char)
  end subroutine

  subroutine MatShellGraphSetKernelVec(A, name, v, ierr)
    Mat, intent(in) :: A
    character(*), intent(in) :: name
    Vec, intent(in) :: v
    PetscErrorCode, intent(out) :: ierr
    ierr = c_set_vec(handle(A%v), trim(name)//c_null_char, handle(v%v))
  end subroutine

  subroutine MatShellGraphSetKernelParameter(A, name, scalar, ierr)
    Mat, intent(in) :: A
    character(*), intent(in) :: name
    PetscScalar, intent(in) :: scalar
    PetscErrorCode, intent(out) :: ierr
    ierr = c_set_parameter(handle(A%v), trim(name)//c_null_char, scalar)
  end subroutine

  subroutine MatShellGraphComputeOperator(A, type, D, ierr)
    Mat, intent(in) :: A
    character(*), intent(in) :: type
    Mat, intent(inout) :: D
    PetscErrorCode, intent(out) :: ierr
    ierr = c_compute(handle(A%v), trim(type)//c_null_char, D%v)
  end subroutine

  subroutine MatShellGraphUpdateOperator(A, D, ierr)
    Mat, intent(in) :: A, D
    PetscErrorCode, intent(out) :: ierr
    ierr = c_update(handle(A%v), handle(D%v))
  end subroutine

  subroutine ShellGraphHasGPU(has, ierr)
    PetscBool, intent(out) :: has
    PetscErrorCode, intent(out) :: ierr
    integer(c_int) :: bytes  ! No smaller than PetscBool in any version.
    bytes = 0
    ierr = c_has_gpu(bytes)
    has = bytes /= 0
  end subroutine
end module petscshellgraph
