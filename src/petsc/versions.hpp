// Members of PETSc's private structs that differ between its versions.
#pragma once

#include <petsc/private/kspimpl.h>
#include <petsc/private/pcimpl.h>

namespace shellgraph {

#if PETSC_VERSION_GE(3, 26, 0)
using CusparseIndex = PetscInt;
inline bool scales_diagonally(KSP /*ksp*/) { return false; }
inline bool scales_diagonally(PC /*pc*/) { return false; }
inline bool has_presolve(KSP ksp) { return ksp->presolve || ksp->presolve_ew; }
inline PetscObjectState matrix_state_at_setup(PC pc) { return pc->matstate.state; }
#else
using CusparseIndex = int;
inline bool scales_diagonally(KSP ksp) { return ksp->dscale; }
inline bool scales_diagonally(PC pc) { return pc->diagonalscale; }
inline bool has_presolve(KSP ksp) { return ksp->presolve != nullptr; }
inline PetscObjectState matrix_state_at_setup(PC pc) { return pc->matstate; }
#endif

}  // namespace shellgraph
