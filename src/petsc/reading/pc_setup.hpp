// Having PETSc set a solver up, and noticing when it has.
#pragma once

#include "petsc/base/solver_logs.hpp"
#include "petsc/reading/postponed_setup.hpp"
#include "petsc/reading/reading.hpp"

namespace shellgraph {

// These do what the next solve or application would do first. They throw NotRecordable if it fails on any rank.
void set_up_preconditioner(Reading &reading, PC pc);
void set_up_solver(Reading &reading, KSP ksp);

// Changes whenever PETSc sets the preconditioner up again.
std::uint64_t setup_count(PC pc);
// Changes only with the set-ups that start from a new nonzero pattern.
std::uint64_t full_setup_count(PC pc);

// Whether the solve goes into the caller's graph, where the preconditioner is to follow its matrix's values on the GPU.
bool is_renewed_in_callers_graph(const Reading &reading, PC pc);

// The place of the type's own set-up function, which is called inside the counting one.
StockSetUp *&set_up_function_of(PC pc);

// For the next set-up only, so the plugin does no work that no solve asks for. All ranks must make the offer.
void offer_to_set_up(PC pc, const std::shared_ptr<SetUpStandIn> &stand_in);
// Collective. Has the stand-in do the present set-up again, and says whether it could.
bool set_up_again_with(PC pc, const std::shared_ptr<SetUpStandIn> &stand_in);

// Has the time of its set-ups added to the log.
void time_set_ups(PC pc, SolverLog &log);

}  // namespace shellgraph
