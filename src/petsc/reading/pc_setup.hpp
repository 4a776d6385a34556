// Having PETSc set a solver up, and noticing when it has.
#pragma once

#include "petsc/reading/reading.hpp"

namespace shellgraph {

// These do what the next solve or application would do first. They throw NotRecordable if it fails on any rank.
void set_up_preconditioner(Reading &reading, PC pc);
void set_up_solver(Reading &reading, KSP ksp);

// Changes whenever PETSc sets the preconditioner up again.
std::uint64_t setup_count(PC pc);
// Changes only with the set-ups that start from a new nonzero pattern.
std::uint64_t full_setup_count(PC pc);

}  // namespace shellgraph
