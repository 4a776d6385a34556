// A host vector of zeros whose pages cost nothing until they are used. So are its duplicates.
#pragma once

#include "petsc/base/objects.hpp"

namespace shellgraph {

// Collective.
Owned<Vec> untouched_vector(PetscLayout layout);

}  // namespace shellgraph
