// `-shellgraph_multigrid` for other packages: recorded solves apply a multigrid of the plugin's in place of BoomerAMG
// or ML.
//
// The program's PC stays what it is. Its set-up is postponed, so the package builds its levels only if PETSc comes to
// apply it, and the plugin only if a recorded solve does.
#pragma once

#include "petsc/reading/reading.hpp"

namespace shellgraph {

void register_substitutes();
// Call before a KSP's preconditioner is set up. It reaches a package that was registered after the plugin.
void prepare_for_own_multigrid(KSP ksp);

// For PCHYPRE and PCML.
OperatorPtr read_substitute(Reading &reading, PC pc, bool transposed);

}  // namespace shellgraph
