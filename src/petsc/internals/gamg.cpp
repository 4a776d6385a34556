#include "petsc/internals/gamg.hpp"

#include <petsc/private/pcgamgimpl.h>
#include <petscdm.h>
#include <petscshellgraph.h>

namespace shellgraph {
namespace {

// The beginning of PETSc's struct for PCGAMGAGG, which is in no header.
struct AggregationData {
  PetscInt smoothing_steps, aggressive_levels, aggressive_distance;
  PetscBool squares_graph, orders_by_degree, filters_in_place, symmetrizes_graph;
};

PC_GAMG &gamg_of(PC pc) { return *static_cast<PC_GAMG *>(static_cast<PC_MG *>(pc->data)->innerctx); }

const AggregationData &aggregation_of(PC pc) { return *static_cast<const AggregationData *>(gamg_of(pc).subctx); }

const char *layout_option_of(PC pc) {
  const PC_GAMG &gamg = gamg_of(pc);
  if (gamg.repart) return "-pc_gamg_repartition";
  if (gamg.cpu_pin_coarse_grids) return "-pc_gamg_cpu_pin_coarse_grids";
  if (gamg.layout_type != PCGAMG_LAYOUT_SPREAD) return "-pc_gamg_coarse_grid_layout_type";
  if (gamg.level_reduction_factors[1] > 0 || gamg.level_reduction_factors[0] > 0)
    return "-pc_gamg_rank_reduction_factors";
  return aggregation_of(pc).orders_by_degree ? "-pc_gamg_mis_k_minimum_degree_ordering" : nullptr;
}

const char *unsupported_option_of(PC pc) {
  const PC_GAMG &gamg = gamg_of(pc);
  if (gamg.use_aggs_in_asm) return "-pc_gamg_asm_use_agg";
  if (gamg.asm_hem_aggs > 0) return "-pc_gamg_asm_hem_aggs";
  if (gamg.injection_index_size > 0) return "-pc_gamg_injection_index";
#if PETSC_VERSION_GE(3, 26, 0)
  if (gamg.prolongator_filter > 0) return "-pc_gamg_prolongator_filter";
#endif
  return nullptr;
}

bool has_fields(PC pc) {
  DM dm = pc->dm ? pc->dm : get(MatGetDM, pc->pmat);
  return dm && get(DMGetNumFields, dm) > 0;
}

const _PCOps &multigrid_functions() {
  static const _PCOps functions = [] {
    Owned<PC> plain;
    SG_PETSC(PCCreate(PETSC_COMM_SELF, plain.out()));
    SG_PETSC(PCSetType(plain, PCMG));
    return *plain->ops;
  }();
  return functions;
}

PetscErrorCode read_multigrid_options(PC pc, PetscErrorCode (*read)(PC, PetscOptionItems)) {
  PetscFunctionBegin;
  PetscObjectOptionsBegin(object(pc));
  PetscCall(read(pc, PetscOptionsObject));
  PetscOptionsEnd();
  PetscFunctionReturn(PETSC_SUCCESS);
}

}  // namespace

void make_own_gamg_type(PC pc) {
  Owned<PC> fresh;
  SG_PETSC(PCCreate(PETSC_COMM_SELF, fresh.out()));
  SG_PETSC(PCSetType(fresh, PCGAMG));
  const AggregationData &data = aggregation_of(fresh);
  require(data.smoothing_steps == 1 && data.aggressive_levels == 1 && data.aggressive_distance == 2,
          Error::Kind::unsupported, "-pc_gamg_type shellgraph does not know this PETSc version's form of GAMG");
  if (gamg_of(pc).ops->coarsen != gamg_of(fresh).ops->coarsen) SG_PETSC(PCGAMGSetType(pc, PCGAMGAGG));
  PC_GAMG &gamg = gamg_of(pc);
  gamg.type = PCGAMGSHELLGRAPH;
  SG_PETSC(PetscFree(gamg.gamg_type_name));
  SG_PETSC(PetscStrallocpy(PCGAMGSHELLGRAPH, &gamg.gamg_type_name));
}

std::string_view gamg_type_of(PC pc) { return has_type(pc, {PCGAMG}) ? gamg_of(pc).gamg_type_name : ""; }

bool has_own_gamg_type(PC pc) { return gamg_type_of(pc) == PCGAMGSHELLGRAPH; }

bool is_own_multigrid_type(PC pc) { return has_own_gamg_type(pc) || has_type(pc, {PCSHELLGRAPHAMG}); }

PetscInt most_gamg_levels(PC pc) { return std::clamp<PetscInt>(gamg_of(pc).Nlevels, 1, PETSC_MG_MAXLEVELS); }

bool gamg_reuses_interpolation(PC pc) { return gamg_of(pc).reuse_prol == PETSC_TRUE; }

GamgSettings gamg_settings_of(PC pc) {
  const PC_GAMG &gamg = gamg_of(pc);
  const AggregationData &data = aggregation_of(pc);
  return {{gamg.threshold, gamg.threshold + most_gamg_levels(pc)},
          gamg.coarse_eq_limit,
          gamg.min_eq_proc,
          data.smoothing_steps,
          data.aggressive_levels,
          data.squares_graph ? 2 : data.aggressive_distance,
          gamg.emin,
          gamg.emax,
          gamg.use_parallel_coarse_grid_solver == PETSC_TRUE,
          gamg_reuses_interpolation(pc),
          gamg.use_sa_esteig == PETSC_TRUE,
          gamg.recompute_esteig == PETSC_TRUE,
          unsupported_option_of(pc),
          layout_option_of(pc)};
}

bool stop_symmetrizing_graph(PC pc) {
  if (!aggregation_of(pc).symmetrizes_graph) return false;
  SG_PETSC(PCGAMGSetGraphSymmetrize(pc, PETSC_FALSE));
  require(!aggregation_of(pc).symmetrizes_graph, Error::Kind::unsupported,
          "shellgraph does not know this PETSc version's form of GAMG");
  return true;
}

// GAMG keeps the vectors one after the other. Those of PCSetCoordinates() stay with it, for later set-ups.
std::optional<NearNullVectors> near_null_vectors_of(PC pc) {
  PC_GAMG &gamg = gamg_of(pc);
  const PetscInt rows = row_layout(pc->pmat)->n;
  const bool has_coordinates = gamg.data != nullptr;
  if (!has_coordinates && !get(MatGetNearNullSpace, pc->pmat) && !has_fields(pc)) return std::nullopt;
  if (!has_coordinates) SG_PETSC(gamg.ops->createdefaultdata(pc, pc->pmat));
  const PetscInt count = gamg.data_cell_cols;
  require(gamg.data_sz == rows * count && (gamg.data || rows == 0), Error::Kind::argument,
          "The coordinates do not fit the matrix's rows");
  NearNullVectors vectors{count, std::vector<PetscReal>(gamg.data_sz)};
  for (PetscInt row = 0; row < rows; ++row) {
    for (PetscInt k = 0; k < count; ++k) vectors.by_rows[row * count + k] = gamg.data[k * rows + row];
  }
  if (!has_coordinates) SG_PETSC(PetscFree(gamg.data));
  return vectors;
}

void reset_multigrid(PC pc) {
  SG_PETSC(multigrid_functions().reset(pc));
  pc->setupcalled = PETSC_FALSE;
}

void set_multigrid_from_options(PC pc) { SG_PETSC(read_multigrid_options(pc, multigrid_functions().setfromoptions)); }

void set_up_multigrid(PC pc) {
  SG_PETSC(PCMGSetGalerkin(pc, PC_MG_GALERKIN_EXTERNAL));
  SG_PETSC(multigrid_functions().setup(pc));
}

void forget_pattern(PC pc) { pc->flag = DIFFERENT_NONZERO_PATTERN; }

}  // namespace shellgraph
