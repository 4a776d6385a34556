// Having PETSc set a solver up, and noticing when it has.
#pragma once

#include "petsc/base/solver_logs.hpp"
#include "petsc/reading/reading.hpp"

namespace shellgraph {

// These do what the next solve or application would do first, and watch the preconditioner's set-ups from then on. They
// throw NotRecordable if it fails on any rank.
void set_up_preconditioner(Reading &reading, PC pc);
void set_up_solver(Reading &reading, KSP ksp);

// Installs the one hook on a preconditioner's set-up. It lasts until the type changes.
void watch_set_ups(PC pc);
// Changes whenever PETSc sets the preconditioner up again. For one that is not watched, it changes with each call.
std::uint64_t setup_count(PC pc);
// Changes only with the set-ups that start from a new nonzero pattern.
std::uint64_t full_setup_count(PC pc);

// Whether a watched set-up is under way on at least as many ranks. GAMG's estimates eigenvalues with solves of its own.
bool is_inside_set_up(MPI_Comm comm);
// Whether one is under way on more ranks, or that of its blocks.
bool is_inside_larger_set_up(MPI_Comm comm);

// These watch the preconditioner too.
void time_set_ups(PC pc, SolverLog &log);
// The function takes the place of PETSc's set-up, and may fall back on it.
void set_up_by(PC pc, void (*function)(PC));
void set_up_in_petsc(PC pc);
// Collective. Each PCSetUpOnBlocks() of a watched preconditioner then starts with the step, until that gives false.
void set_step_before_blocks(Reading &reading, PC pc, std::function<bool()> step);
bool has_step_before_blocks(PC pc);

// Has the function called for each PC that is given the type from now on, if PETSc has that type.
void on_constructing(PCType type, void (*function)(PC));

// Whether the solve goes into the caller's graph, where the preconditioner is to follow its matrix's values.
bool renews(const Reading &reading, PC pc);

}  // namespace shellgraph
