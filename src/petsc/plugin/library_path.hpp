// Where this library is, and whether the process has another copy of it.
#pragma once

#include <petscsys.h>

#include <string>

namespace shellgraph {

// Absolute, since the program may change its directory. Empty if it cannot be found. Call it first at load time.
const std::string &library_path();
// What PETSc is to load, by a name that -dll_append and PETSC_OPTIONS take as one word. That is this file, or the
// loader beside it (tools/loader.c) where PETSc's symbols must stay private.
const std::string &path_for_options();

// The entry point of the library that the program is linked to, if that is another copy.
using Initializer = PetscErrorCode (*)();
Initializer initializer_of_linked_copy();

}  // namespace shellgraph
