#include "petsc/internals/preconditioners.hpp"

#include <petsc/private/pcasmimpl.h>
#include <petsc/private/pcmgimpl.h>

#include <petscshellgraph.h>
#include <memory>

namespace shellgraph {
namespace {

struct SorData {
  PetscInt sweeps, local_sweeps;
  MatSORType type;
  PetscReal omega, shift;
};

struct JacobiData {
  Vec diagonal, root;
  PCJacobiType type;
};

struct FactorData {
  Mat factor;
  MatFactorInfo settings;
};

struct CompositeData {
  void *first_part;
  PCCompositeType kind;
  Vec work[2];
  PetscScalar shift;
  Mat between;
};

struct LscData {
  PetscBool is_allocated, commutes, scales;
  KSP laplacian, mass;
  Vec work[3], scale;
};

void expect_layout(bool matches, PC pc) {
  if (!matches) throw NotRecordable{pc, "this PETSc version's form of it is not recorded"};
}

JacobiData &jacobi_data_of(PC pc) {
  auto &data = *static_cast<JacobiData *>(implementation_of(pc));
  expect_layout(data.type == get(PCJacobiGetType, pc), pc);
  return data;
}

// The beginning of PETSc's struct for PCFIELDSPLIT, which is in no header.
struct FieldSplitData {
  PCCompositeType kind;
  PetscBool switches[2];
  PetscInt block_size, count;
  void *vectors[4];
  Mat *blocks, *preconditioning_blocks, *rows;
  PetscBool is_set_up;
  Mat b, c, schur, schur_approximations[2];
  PCFieldSplitSchurPreType schur_preconditioner;
  PCFieldSplitSchurFactType factorization;
  KSP schur_solver, upper_solver;
  PetscScalar diagonal_scale;
};

std::vector<KSP> solvers_of_fields(PC pc) {
  PetscInt count = 0;
  KSP *solvers = nullptr;
  // For the Schur kind, the plain getter gives the solver inside the Schur complement in place of the first field's.
  const bool is_schur = get(PCFieldSplitGetType, pc) == PC_COMPOSITE_SCHUR;
  SG_PETSC((is_schur ? PCFieldSplitSchurGetSubKSP : PCFieldSplitGetSubKSP)(pc, &count, &solvers));
  const std::unique_ptr<KSP, void (*)(KSP *)> owner(solvers, [](KSP *array) { (void)PetscFree(array); });
  return {solvers, solvers + (is_schur ? 2 : count)};
}

}  // namespace

bool is_sor_without_shift(PC pc) {
  const auto &data = *static_cast<const SorData *>(implementation_of(pc));
  return data.type == get(PCSORGetSymmetric, pc) && data.omega == get(PCSORGetOmega, pc) && data.shift == 0;
}

Vec diagonal_of_jacobi(PC jacobi) { return jacobi_data_of(jacobi).diagonal; }
bool has_made_root_of_diagonal(PC jacobi) { return jacobi_data_of(jacobi).root != nullptr; }

void write_diagonal_of_jacobi(PC jacobi, const std::function<void(Vec)> &write) {
  Vec &diagonal = jacobi_data_of(jacobi).diagonal;
  SG_PETSC(diagonal ? VecLockReadPop(diagonal) : MatCreateVecs(jacobi->pmat, &diagonal, nullptr));
  write(diagonal);
  SG_PETSC(VecLockReadPush(diagonal));
}

MatFactorInfo *factor_settings_of(PC pc) {
  if (!has_type(pc, {PCILU, PCICC, PCLU, PCCHOLESKY})) return nullptr;
  auto &[factor, settings] = *static_cast<FactorData *>(implementation_of(pc));
  const bool is_as_expected = factor && settings.zeropivot == get(PCFactorGetZeroPivot, pc) &&
                              settings.shiftamount == get(PCFactorGetShiftAmount, pc);
  return is_as_expected ? &settings : nullptr;
}

GalerkinStructure galerkin_structure_of(PC pc) {
  const auto &data = *static_cast<const GalerkinStructure *>(implementation_of(pc));
  expect_layout(data.solver == get(PCGalerkinGetKSP, pc), pc);
  return data;
}

LscStructure lsc_structure_of(PC pc) {
  const auto &data = *static_cast<const LscData *>(implementation_of(pc));
  expect_layout(data.is_allocated == PETSC_TRUE && !data.mass == !data.commutes && !data.scale == !data.scales, pc);
  return {data.laplacian, data.mass, data.commutes ? nullptr : data.scale};
}

Mat matrix_between_parts_of(PC pc) {
  const auto &data = *static_cast<const CompositeData *>(implementation_of(pc));
  expect_layout(data.kind == get(PCCompositeGetType, pc), pc);
  return data.between;
}

SchwarzSweepStructure schwarz_sweep_structure_of(PC pc) {
  const auto &data = *static_cast<const PC_ASM *>(implementation_of(pc));
  return {data.lis, data.lmats};
}

MultigridStructure multigrid_structure_of(PC pc, bool transposed) {
  const auto &mg = *static_cast<const PC_MG *>(implementation_of(pc));
  MultigridStructure structure{mg.am, mg.cyclesperpcapply, false, {}};
  structure.levels.reserve(mg.nlevels);
  for (PetscInt k = 0; k < mg.nlevels; ++k) {
    const PC_MG_Levels &level = *mg.levels[k];
    Mat matrix = level.A ? level.A : matrix_of(get(KSPGetPC, level.smoothu));  // PETSc sets A at the first application.
    const bool has_default_residual =
        transposed ? level.residualtranspose == PCMGResidualTransposeDefault : level.residual == PCMGResidualDefault;
    structure.has_custom_steps |= k > 0 && (!has_default_residual || level.cr);
    MultigridStructure::Level read{level.smoothd, level.smoothu,     matrix,
                                   level.restrct, level.interpolate, k == 1 ? 1 : level.cycles};
    if (transposed) {
      std::swap(read.down, read.up);
      std::swap(read.restriction, read.interpolation);
    }
    structure.levels.push_back(read);
  }
  return structure;
}

std::optional<FieldSplitStructure> field_split_structure_of(PC pc) {
  const auto &data = *static_cast<const FieldSplitData *>(implementation_of(pc));
  const std::vector<KSP> solvers = solvers_of_fields(pc);
  const bool is_schur = data.kind == PC_COMPOSITE_SCHUR;
  if (data.kind != get(PCFieldSplitGetType, pc) || data.count != static_cast<PetscInt>(solvers.size()))
    return std::nullopt;
  if (is_schur && (data.schur != get(PCFieldSplitSchurGetS, pc) || data.schur_solver != solvers.back()))
    return std::nullopt;

  FieldSplitStructure structure{data.kind, {}, data.factorization, data.diagonal_scale, data.b, data.c, nullptr, false};
  for (PetscInt k = 0; k < data.count; ++k) {
    IS indices = nullptr;
    SG_PETSC(PCFieldSplitGetISByIndex(pc, k, &indices));
    structure.fields.push_back(
        {solvers[k], indices, data.rows ? data.rows[k] : nullptr, data.blocks[k], data.preconditioning_blocks[k]});
  }
  structure.computes_schur_matrix = is_schur && (data.schur_preconditioner == PC_FIELDSPLIT_SCHUR_PRE_SELFP ||
                                                 data.schur_preconditioner == PC_FIELDSPLIT_SCHUR_PRE_FULL);
  if (is_schur && data.factorization == PC_FIELDSPLIT_SCHUR_FACT_FULL) {
    if (data.upper_solver != solvers.front()) structure.upper_solver = data.upper_solver;
    structure.keeps_explicit_product =
        !structure.upper_solver && data.schur_preconditioner == PC_FIELDSPLIT_SCHUR_PRE_FULL;
  }
  return structure;
}

bool is_plain_jacobi(PC pc) { return has_type(pc, {PCJACOBI}) && get(PCJacobiGetType, pc) == PC_JACOBI_DIAGONAL; }

bool is_l1_jacobi(PC pc) {
  return has_type(pc, {PCJACOBI}) && get(PCJacobiGetType, pc) == PC_JACOBI_ROWL1 &&
         get(PCJacobiGetRowl1Scale, pc) == 1 && !get(PCJacobiGetUseAbs, pc);
}

bool is_algebraic_multigrid(PC pc) { return has_type(pc, {PCGAMG, PCSHELLGRAPHAMG, PCHYPRE, PCML}); }

bool is_multigrid(PC pc) { return has_type(pc, {PCMG, PCGAMG, PCHMG, PCSHELLGRAPHAMG}); }

}  // namespace shellgraph
