// KSPMatSolve(), whose columns advance together once a solve has been recorded.
#pragma once

#include <petscksp.h>

namespace shellgraph {

// Takes KSPMatSolve() over, or gives it back to PETSc, according to the KSP's present settings.
void choose_column_solves(KSP ksp);

}  // namespace shellgraph
