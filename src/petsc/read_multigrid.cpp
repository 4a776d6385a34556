#include <petsc/private/kspimpl.h>
#include <petsc/private/matimpl.h>
#include <petsc/private/pcmgimpl.h>

#include "operators/chain.hpp"
#include "operators/multigrid.hpp"
#include "petsc/ksp_settings.hpp"
#include "petsc/pc_setup.hpp"
#include "petsc/reading.hpp"

namespace shellgraph {
namespace {

// As the level's next solve would.
void set_up(const Reading &reading, KSP ksp) {
  SG_PETSC(KSPSetUp(ksp));
  set_up_preconditioner(reading.comm(), ksp->pc);
}

std::shared_ptr<const Smoother> record_smoother(Reading &reading, KSP ksp) {
  constexpr PetscInt most_steps = 64;
  set_up(reading, ksp);
  const auto refuse = [&](const char *cause) { throw NotRecordable{describe(ksp) + ": " + cause}; };
  if (!has_type(ksp, {KSPCHEBYSHEV, KSPRICHARDSON})) refuse("only Chebyshev and Richardson smoothers are recorded");
  if (ksp->normtype != KSP_NORM_NONE || ksp->numbermonitors > 0 || ksp->max_it > most_steps)
    refuse("only a few steps with no norm or monitor are recorded as a smoother");
  expect_bare_method(reading, ksp);
  Mat A = nullptr;
  SG_PETSC(KSPGetOperators(ksp, &A, nullptr));
  const OperatorPtr matrix = record_matrix(reading, A, false);
  OperatorPtr preconditioner = record_preconditioner(reading, ksp->pc, false);
  const OperatorPtr projection =
      A->nullsp ? record_null_space(reading, A->nullsp, matrix->rows(), A->rmap->N) : nullptr;
  const KspSettings read = read_settings(ksp);
  if (read.structure.method == Method::richardson_self_scaled) refuse("a self-scaled smoother is not linear");

  auto &memo = attached<Memo<Smoother>>(ksp, "shellgraph smoother");
  memo.get_together(
      reading, Hash().add(matrix.get()).add(preconditioner.get()).add(projection.get()).add(ksp->max_it).value(), [&] {
        if (projection) preconditioner = std::make_shared<ChainOperator>(reading.device(), preconditioner, projection);
        return std::make_shared<Smoother>(reading.device(), matrix, preconditioner, static_cast<int>(ksp->max_it));
      });
  memo.kept->set_polynomial(read.settings.polynomial);
  return memo.kept;
}

OperatorPtr read_coarse_solve(Reading &reading, const PC_MG_Levels &level) {
  KSP ksp = level.smoothd;
  set_up(reading, ksp);
  try {
    return record_direct_solve(reading, ksp);
  } catch (const NotRecordable &refusal) {
    reading.note_host_step(refusal.cause);
  }
  return host_step(reading, object(ksp), false, level.b, level.x, [ksp](Vec b, Vec x) {
    PetscFunctionBegin;
    PetscCall(VecZeroEntries(x));
    PetscCall(KSPSolve(ksp, b, x));
    PetscFunctionReturn(PETSC_SUCCESS);
  });
}

MultigridOperator::Level record_level(Reading &reading, PC pc, const PC_MG_Levels &level) {
  if (level.residual != PCMGResidualDefault || level.cr) {
    throw NotRecordable{describe(pc) + ": a custom residual or compatible relaxation is not recorded"};
  }
  Mat A = level.A;
  if (!A) SG_PETSC(KSPGetOperators(level.smoothu, &A, nullptr));
  const PetscInt fine_size = A->rmap->N;
  auto before = record_smoother(reading, level.smoothd);
  auto after = level.smoothu == level.smoothd ? before : record_smoother(reading, level.smoothu);
  return {record_matrix(reading, A, false),
          std::move(before),
          std::move(after),
          record_matrix(reading, level.restrct, level.restrct->rmap->N == fine_size),
          record_matrix(reading, level.interpolate, level.interpolate->rmap->N != fine_size),
          level.level == 1 ? 1 : static_cast<int>(level.cycles)};
}

}  // namespace

OperatorPtr record_multigrid(Reading &reading, PC pc) {
  const auto &mg = *static_cast<const PC_MG *>(pc->data);
  if (mg.am != PC_MG_MULTIPLICATIVE) throw NotRecordable{describe(pc) + ": only multiplicative cycles are recorded"};
  std::vector<MultigridOperator::Level> levels;
  OperatorPtr coarse;
  KSP coarsest = mg.levels[0]->smoothd;
  if (mg.nlevels == 1 && has_type(coarsest, {KSPPREONLY})) {
    set_up(reading, coarsest);
    return record_direct_solve(reading, coarsest);
  }
  if (mg.nlevels == 1) {
    const auto smoother = record_smoother(reading, coarsest);
    levels.push_back({smoother->matrix(), smoother, nullptr, nullptr, nullptr, 0});
  } else {
    for (PetscInt k = mg.nlevels - 1; k > 0; --k) levels.push_back(record_level(reading, pc, *mg.levels[k]));
    coarse = read_coarse_solve(reading, *mg.levels[0]);
  }
  Hash structure;
  for (const auto &level : levels) {
    structure.add(level.matrix.get()).add(level.before.get()).add(level.after.get());
    structure.add(level.restriction.get()).add(level.interpolation.get()).add(level.coarse_cycles);
  }
  auto &memo = attached<Memo<const Operator>>(pc, "shellgraph multigrid");
  return memo.get_together(reading, structure.add(coarse.get()).add(mg.cyclesperpcapply).value(), [&] {
    return std::make_shared<MultigridOperator>(reading.device(), levels, coarse, mg.cyclesperpcapply);
  });
}

}  // namespace shellgraph
