// Two kinds of object ignore routing: an aijcusparse matrix keeps the stream that it was created under, and a PetscSF
// the one of its first use. While PETSc is routed, their operations are replaced by ones on the routed stream.
#pragma once

#include "petsc/base/objects.hpp"

namespace shellgraph {

// Does nothing for other objects.
void redirect(PetscObject subject);
void begin_redirections();
void end_redirections();
void release_redirection();

}  // namespace shellgraph
