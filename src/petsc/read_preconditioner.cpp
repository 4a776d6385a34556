// Which preconditioners are recorded, and the check of each against PCApply().
#include <petsc/private/matimpl.h>
#include <petsc/private/pcimpl.h>

#include <sstream>

#include "operators/chain.hpp"
#include "petsc/pc_setup.hpp"
#include "petsc/pc_shell.hpp"
#include "petsc/read_jacobi.hpp"
#include "petsc/report.hpp"
#include "petsc/vectors.hpp"
#include "petsc/versions.hpp"
#include "solvers/probing.hpp"

namespace shellgraph {
namespace {

OperatorPtr record_matrix_as_preconditioner(Reading &reading, PC pc, bool transposed) {
  MatOperation operation = MATOP_MULT;
  SG_PETSC(PCMatGetApplyOperation(pc, &operation));
  if (operation != MATOP_MULT && operation != MATOP_MULT_TRANSPOSE) {
    throw NotRecordable{describe(pc) + ": only a multiply or its transpose is recorded"};
  }
  return record_matrix(reading, pc->pmat, transposed != (operation == MATOP_MULT_TRANSPOSE));
}

PetscErrorCode apply_and_project(PC pc, bool transposed, MatNullSpace space, Vec x, Vec y) {
  PetscFunctionBegin;
  PetscCall((transposed ? PCApplyTranspose : PCApply)(pc, x, y));
  if (space) PetscCall(MatNullSpaceRemove(space, y));
  PetscFunctionReturn(PETSC_SUCCESS);
}

Real difference_from_petsc(Reading &reading, const Operator &op, PC pc, bool transposed, MatNullSpace space,
                           Vec model) {
  const Phase phase(Phase::record, object(pc));
  const Owned<Vec> x = duplicate(model);
  const Owned<Vec> y = duplicate(model);
  set_values(x, random_values(op.columns(), 0));
  if (space) SG_PETSC(MatNullSpaceRemove(space, x));
  SG_PETSC(apply_and_project(pc, transposed, space, x, y));
  return relative_difference(reading.comm(), apply_once(reading.ranks, op, values_of(x)), values_of(y));
}

void refuse_if_different(PC pc, Real difference) {
  if (std::islessequal(difference, 10 * std::sqrt(epsilon))) return;
  std::ostringstream cause;
  cause.precision(1);
  cause << describe(pc) << ": the recorded application differs from PCApply() by a relative " << std::scientific
        << difference;
  throw NotRecordable{cause.str()};
}

struct Verdict {
  OperatorPtr op;
  std::uint64_t premises = 0;
  Real difference = 0;
};

OperatorPtr record_and_verify(Reading &reading, PC pc, bool transposed, MatNullSpace space, Vec model) {
  OperatorPtr op = record_preconditioner(reading, pc, transposed);
  if (space) {
    const OperatorPtr projection = record_null_space(reading, space, op->rows(), pc->pmat->rmap->N);
    auto &memo =
        attached<Memo<const Operator>>(pc, transposed ? "shellgraph transposed projected" : "shellgraph projected");
    op = memo.get_together(reading, Hash().add(op.get()).add(projection.get()).value(),
                           [&] { return std::make_shared<ChainOperator>(reading.device(), op, projection); });
  }
  if (has_type(pc, {PCNONE, PCJACOBI})) return op;  // Jacobi is read from PCApply() itself.
  auto &verdict = attached<Verdict>(pc, transposed ? "shellgraph transposed verdict" : "shellgraph verdict");
  // Values that were not finite may have been mended since.
  const bool is_open =
      verdict.op != op || verdict.premises != reading.premises.value() || std::isnan(verdict.difference);
  if (on_any_rank(reading.comm(), is_open)) {
    if (reading.callers_capture) {
      note_cause("not verified",
                 describe(pc) + ": it was first recorded inside the caller's capture; solve once before");
      return op;
    }
    verdict = {op, reading.premises.value(), difference_from_petsc(reading, *op, pc, transposed, space, model)};
  }
  refuse_if_different(pc, verdict.difference);
  return op;
}

}  // namespace

void expect_bare_method(Reading &reading, KSP ksp) {
  if (ksp->guess || scales_diagonally(ksp) || has_presolve(ksp) || ksp->postsolve)
    throw NotRecordable{describe(ksp) +
                        ": an inner solver with a guess, scaling or callback around it is not recorded"};
  reading.premises.add(ksp->guess_zero).add(ksp->guess_knoll).add(ksp->pc->mat->transnullsp);
}

OperatorPtr record_preconditioner(Reading &reading, PC pc, bool transposed) {
  set_up_preconditioner(reading.comm(), pc);
  if (has_type(pc, {PCNONE})) return record_identity(reading, pc);
  if (has_type(pc, {PCJACOBI})) return record_jacobi(reading, pc);
  if (has_type(pc, {PCPBJACOBI})) return record_point_block_jacobi(reading, pc, transposed);
  if (has_type(pc, {PCILU, PCICC})) return record_incomplete_factors(reading, pc, transposed);
  if (has_type(pc, {PCBJACOBI})) return record_block_jacobi(reading, pc, transposed);
  if (has_type(pc, {PCMAT})) return record_matrix_as_preconditioner(reading, pc, transposed);
  if (has_type(pc, {PCSHELL})) return record_pc_shell(reading, pc, transposed);
  if (!has_type(pc, {PCMG, PCGAMG})) throw NotRecordable{describe(pc) + ": this type is not recorded"};
  if (transposed) throw NotRecordable{describe(pc) + ": its transpose is not recorded"};
  return record_multigrid(reading, pc);
}

OperatorPtr read_preconditioner(Reading &reading, PC pc, bool transposed, MatNullSpace space, Vec model) {
  try {
    return record_and_verify(reading, pc, transposed, space, model);
  } catch (const NotRecordable &refusal) {
    reading.note_host_step(refusal.cause);
  }
  auto &current_space = attached<MatNullSpace>(pc, "shellgraph null space");
  current_space = space;
  return host_step(reading, object(pc), transposed, model, model, [pc, transposed, &current_space](Vec x, Vec y) {
    return apply_and_project(pc, transposed, current_space, x, y);
  });
}

}  // namespace shellgraph
