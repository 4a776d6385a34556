// Which preconditioners are recorded, and the check of each against PCApply().
#include <petsc/private/matimpl.h>
#include <petsc/private/pcimpl.h>

#include <sstream>

#include "operators/chain.hpp"
#include "petsc/pc_shell.hpp"
#include "petsc/read_jacobi.hpp"
#include "petsc/report.hpp"
#include "petsc/vectors.hpp"
#include "runtime/hash.hpp"
#include "solvers/probing.hpp"

namespace shellgraph {
namespace {

struct SetupCounter {
  static constexpr const char *key = "shellgraph setup counter";

  PetscErrorCode (*setup)(PC) = nullptr;
  std::uint64_t count = 0;
};

PetscErrorCode counted_setup(PC pc) {
  return SG_BOUNDARY([&] {
    auto &counter = attached<SetupCounter>(pc);
    ++counter.count;
    if (counter.setup) SG_PETSC(counter.setup(pc));
  });
}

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

std::string compare_with_petsc(Reading &reading, const Operator &op, PC pc, bool transposed, MatNullSpace space,
                               Vec model) {
  const Phase phase(Phase::record, object(pc));
  const Owned<Vec> x = duplicate(model);
  const Owned<Vec> y = duplicate(model);
  set_values(x, random_values(op.columns(), 0));
  if (space) SG_PETSC(MatNullSpaceRemove(space, x));
  SG_PETSC(apply_and_project(pc, transposed, space, x, y));
  const Real difference =
      relative_difference(reading.comm(), apply_once(reading.ranks, op, values_of(x)), values_of(y));
  if (difference <= 10 * std::sqrt(epsilon)) return "";
  std::ostringstream cause;
  cause.precision(1);
  cause << describe(pc) << ": the recorded application differs from PCApply() by a relative " << std::scientific
        << difference;
  return cause.str();
}

struct Verdict {
  OperatorPtr op;
  std::string mismatch;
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
  if (on_any_rank(reading.comm(), verdict.op != op || reading.wants_verification)) {
    if (reading.callers_capture) {
      note_cause("not verified",
                 describe(pc) + ": it was first recorded inside the caller's capture; solve once before");
      return op;
    }
    verdict = {op, compare_with_petsc(reading, *op, pc, transposed, space, model)};
  }
  if (!verdict.mismatch.empty()) throw NotRecordable{verdict.mismatch};
  return op;
}

}  // namespace

std::uint64_t setup_count(PC pc) {
  auto &counter = attached<SetupCounter>(pc);
  if (pc->ops->setup != counted_setup) ++counter.count;  // A new type.
  hook(pc->ops->setup, counter.setup, counted_setup);
  return counter.count;
}

void set_up_preconditioner(const Reading &reading, PC pc) {
  SG_PETSC(PCSetUp(pc));
  SG_PETSC(PCSetUpOnBlocks(pc));
  if (on_any_rank(reading.comm(), pc->failedreason != PC_NOERROR))
    throw NotRecordable{describe(pc) + ": its set-up failed"};
}

OperatorPtr record_preconditioner(Reading &reading, PC pc, bool transposed) {
  set_up_preconditioner(reading, pc);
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
