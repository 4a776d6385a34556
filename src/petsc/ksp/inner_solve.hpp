// Reads a KSP that is part of a preconditioner or of a matrix.
#pragma once

#include "operators/inner_solve.hpp"
#include "petsc/internals/solver.hpp"
#include "petsc/reading/table.hpp"

namespace shellgraph {

struct InnerUse {
  PC parent;  // The preconditioner that fails if the solve does. Null if a failure is ignored.
  bool transposed = false;
  bool supplies_guess = false;  // If not, a solver that is set to take a guess makes its user a host step.
};

// If its method, its matrix or its preconditioner cannot be recorded, the whole solve is one host step.
InnerSolvePtr read_inner_solve(Reading &reading, KSP ksp, InnerUse use);
// The same, but it throws NotRecordable instead.
InnerSolvePtr read_inner_solve_or_refuse(Reading &reading, KSP ksp, InnerUse use);
InnerSolvePtr make_host_solve(Reading &reading, KSP ksp, InnerUse use, const Cause &cause);

// How a solver iterates, in a form that ranks can exchange. So a team's owner can solve for a KSP that it does not
// have.
struct SolvePlan {
  KspSettings read;      // Without its pointers.
  std::intptr_t method;  // Its distance from another one in the library.
  ObserverNeeds needs;
};

// Not collective. Nothing if the solve takes more than a matrix and a preconditioner. May throw NotRecordable.
std::optional<SolvePlan> plan_of(const Reading &reading, KSP ksp, bool transposed);
// Collective. `own` is the KSP on the ranks that have it, and gets the results. `keeper` stands for it on all ranks.
InnerSolvePtr read_planned_solve(Reading &reading, PetscObject keeper, KSP own, InnerUse use, SolvePlan plan,
                                 const SolveOperators &operators);

// Throws NotRecordable unless a solve with it consists of its method and of output that can follow later. Gives what
// that output needs, on any rank.
ObserverNeeds expect_bare_method(Reading &reading, KSP ksp);

// The KSP's preconditioner as its method applies it: followed by the removal of the matrix's null space, if need be.
OperatorPtr with_null_space_removed(Reading &reading, KSP ksp, bool transposed, const OperatorPtr &preconditioner);
bool has_null_space(KSP ksp);

}  // namespace shellgraph
