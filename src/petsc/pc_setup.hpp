// Having PETSc set a preconditioner up, and noticing when it has.
#pragma once

#include <petscpc.h>

#include <cstdint>

namespace shellgraph {

// Collective. After a change to the matrix alone, PETSc leaves this to the next PCApply(). Throws NotRecordable if it
// fails on any rank.
void set_up_preconditioner(MPI_Comm comm, PC pc);

// Changes whenever PETSc sets the preconditioner up again.
std::uint64_t setup_count(PC pc);
// The same, without the set-ups that only take new values.
std::uint64_t full_setup_count(PC pc);

}  // namespace shellgraph
