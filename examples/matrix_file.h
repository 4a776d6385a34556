#pragma once

#include <petscmat.h>

/* Reads a Matrix Market or PETSc binary file into a matrix whose type is set. Collective. */
PETSC_EXTERN PetscErrorCode LoadMatrixFile(Mat A, const char path[]);
