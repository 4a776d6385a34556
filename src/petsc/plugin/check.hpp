// Checks that PETSc, MPI and the GPUs are fit for recorded solves.
#pragma once

#include <petscviewer.h>

namespace shellgraph {

// Collective on PETSC_COMM_WORLD. Prints a line for each part, and says whether nothing needs mending.
bool check_set_up(PetscViewer viewer);

}  // namespace shellgraph
