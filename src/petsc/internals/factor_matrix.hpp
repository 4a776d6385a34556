// The parts of a factor matrix that a solver package fills in.
#pragma once

#include <petscksp.h>

#include <vector>

#include "petsc/internals/objects.hpp"

namespace shellgraph {

struct FactorFunctions {
  InPlace<PetscErrorCode(Mat, Mat, IS, IS, const MatFactorInfo *)> lufactorsymbolic;
  InPlace<PetscErrorCode(Mat, Mat, IS, const MatFactorInfo *)> choleskyfactorsymbolic;
  InPlace<PetscErrorCode(Mat, Mat, const MatFactorInfo *)> lufactornumeric, choleskyfactornumeric;
  InPlace<PetscErrorCode(Mat, Vec, Vec)> solve, solvetranspose, forwardsolve, backwardsolve;
  InPlace<PetscErrorCode(Mat, Mat, Mat)> matsolve, matsolvetranspose, mattransposesolve;
  InPlace<PetscErrorCode(Mat, Vec)> getdiagonal;
  InPlace<PetscErrorCode(Mat, PetscInt *, PetscInt *, PetscInt *)> getinertia;
  InPlace<PetscErrorCode(Mat, MatInfoType, MatInfo *)> getinfo;
  InPlace<PetscErrorCode(Mat, PetscViewer)> view;
};

struct FactorFields {
  PetscBool &is_preallocated, &is_assembled;
  MatFactorError &error;
};

FactorFunctions functions_of_factor(Mat factor);
FactorFields fields_of_factor(Mat factor);

// A factor for A that has no functions yet, and orders the matrix itself.
Owned<Mat> make_bare_factor(Mat A, MatFactorType type, const char *package);

// Of ASM, block Jacobi or PCREDUNDANT, also at the end of its first set-up, when PETSc would refuse to give them.
std::vector<KSP> block_solvers_of(PC pc);

// MatSetErrorIfFailure() has no getter.
PetscBool raises_failures(Mat A);

}  // namespace shellgraph
