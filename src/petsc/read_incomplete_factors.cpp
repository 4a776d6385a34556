#include <petsc/private/matimpl.h>
#include <petsc/private/pcimpl.h>

#include "operators/triangular.hpp"
#include "petsc/aij.hpp"
#include "petsc/pc_setup.hpp"
#include "petsc/read_jacobi.hpp"
#include "petsc/report.hpp"
#include "petsc/versions.hpp"

namespace shellgraph {
namespace {

struct Factors {
  std::optional<IncompleteLu> on_host;
  Memo<TriangularOperator> memo;
  std::uint64_t setups = 0;
  bool is_factored = false;
  bool may_differ = false;  // From PETSc's.
};

// The beginning of PETSc's struct for ILU and ICC, whose ordering has no getter.
struct FactorData {
  Mat factor;
  MatFactorInfo info;
  MatOrderingType ordering;
  char *package;
  MatFactorType kind;
  PetscReal fill;
  PetscBool is_in_place, reuses_ordering, reuses_fill;
};

struct IluData {
  FactorData common;
  IS rows, columns;
};

bool is_in_natural_order(PC pc) {
  const auto &data = *static_cast<const FactorData *>(pc->data);
  Mat factor = nullptr;
  SG_PETSC(PCFactorGetMatrix(pc, &factor));
  if (data.factor != factor || !data.ordering || !starts_with(type_of(factor), "seq")) return false;
  if (has_type(pc, {PCICC})) return std::string_view(data.ordering) == MATORDERINGNATURAL;
  const auto &ilu = *static_cast<const IluData *>(pc->data);
  PetscBool are_identities[2] = {};
  if (ilu.rows) SG_PETSC(ISIdentity(ilu.rows, &are_identities[0]));
  if (ilu.columns) SG_PETSC(ISIdentity(ilu.columns, &are_identities[1]));
  return are_identities[0] && are_identities[1];
}

PivotPolicy policy_of(PC pc) {
  PivotPolicy policy{};
  MatFactorShiftType shift = MAT_SHIFT_NONE;
  SG_PETSC(PCFactorGetShiftType(pc, &shift));
  SG_PETSC(PCFactorGetZeroPivot(pc, &policy.threshold));
  SG_PETSC(PCFactorGetShiftAmount(pc, &policy.amount));
  // cuSPARSE, which factors an aijcusparse matrix, never shifts.
  if (AijBlock(pc->pmat).is_on_gpu()) return policy;
  if (shift == MAT_SHIFT_NONZERO) policy.shift = PivotPolicy::Shift::nonzero;
  if (shift == MAT_SHIFT_POSITIVE_DEFINITE) policy.shift = PivotPolicy::Shift::positive_definite;
  if (shift == MAT_SHIFT_INBLOCKS) policy.shift = PivotPolicy::Shift::in_place;
  return policy;
}

}  // namespace

OperatorPtr record_incomplete_factors(Reading &reading, PC pc, bool transposed) {
  PetscInt levels = 0;
  PetscBool in_place = PETSC_FALSE;
  SG_PETSC(PCFactorGetLevels(pc, &levels));
  SG_PETSC(PCFactorGetUseInPlace(pc, &in_place));
  if (levels != 0 || in_place || !starts_with(type_of(pc->pmat), MATSEQAIJ)) {
    throw NotRecordable{describe(pc) + ": only level 0 of a sequential AIJ matrix, not in place, is recorded"};
  }
  if (!is_in_natural_order(pc)) throw NotRecordable{describe(pc) + ": only the natural ordering is recorded"};
  const Index size = local_index(pc->pmat->rmap->n);
  if (size == 0) return record_identity(reading, pc);

  auto &factors = attached<Factors>(pc, transposed ? "shellgraph transposed factors" : "shellgraph factors");
  if (setup_count(pc) != factors.setups || factors.memo.ranks != reading.ranks) {
    const Phase phase(Phase::update, object(pc));
    AijRows rows = AijRows::of(pc->pmat);
    const bool symmetric = has_type(pc, {PCICC});
    if (rows.owned.entries() == 0) throw NotRecordable{describe(pc) + ": the matrix is empty"};
    factors.setups = 0;
    factors.memo.get_together(reading, Hash().add(rows.pattern_hash()).add(symmetric).value(), [&] {
      factors.on_host.emplace(size, rows.owned.pattern(), symmetric);
      return std::make_shared<TriangularOperator>(reading.device(), *factors.on_host, transposed);
    });
    factors.is_factored = factors.on_host->factor(rows.owned.host_values(), policy_of(pc));
    if (factors.is_factored) factors.memo.kept->set_values(*factors.on_host);
    log_upload(*reading.device(), factors.on_host->values().size());
    // A reused preconditioner may stem from values that are gone.
    factors.may_differ = factors.on_host->needed_shift() || matrix_state_at_setup(pc) != object(pc->pmat)->state;
    factors.setups = setup_count(pc);
  }
  if (!factors.is_factored) throw NotRecordable{describe(pc) + ": a pivot is zero or missing"};
  reading.premises.add(full_setup_count(pc)).add(factors.may_differ ? factors.setups : 0);
  return factors.memo.kept;
}

}  // namespace shellgraph
