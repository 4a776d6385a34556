// PETSc's arithmetic types as source text for NVRTC, which then needs no header.
#pragma once

#include <string>

namespace shellgraph {

// Declares this build's PetscInt, PetscReal and PetscScalar, the functions on them, and load_() for read-only memory.
std::string petsc_types_text();

}  // namespace shellgraph
