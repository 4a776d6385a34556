#include "petsc/multigrid/gamg_type.hpp"

#include "petsc/base/hooks.hpp"
#include "petsc/base/report.hpp"
#include "petsc/internals/plain_mpi.hpp"
#include "petsc/mat/level_matrix.hpp"
#include "petsc/mat/mat_type.hpp"
#include "petsc/multigrid/aggregation_kind.hpp"
#include "petsc/multigrid/classical_kind.hpp"
#include "petsc/multigrid/owning_solver.hpp"
#include "petsc/multigrid/stock_aggregation.hpp"
#include "petsc/reading/pc_setup.hpp"
#include "petsc/solve/ksp_solve.hpp"
#include "petsc/streams/devices.hpp"

namespace shellgraph {
namespace {

struct GamgState {
  static constexpr const char *key = "shellgraph gamg";

  bool has_fallen_back = false;  // For this pattern.
  bool was_handed_back = false;  // For good.
};

// Null if there is none.
const char *unsupported_option_in(PC pc, const GamgSettings &settings) {
  for (const char *name :
       {"-pc_gamg_mat_coarsen_type", "-pc_gamg_mat_coarsen_strength_index", "-pc_gamg_esteig_pc_type"}) {
    if (!string_option(object(pc), name).empty()) return name;
  }
  // The estimate picks one of the two usual methods by itself.
  const std::string method = string_option(object(pc), "-pc_gamg_esteig_ksp_type");
  if (!method.empty() && method != KSPCG && method != KSPGMRES) return "-pc_gamg_esteig_ksp_type";
  return settings.unsupported_option;
}

void set_up_with_stock(PC pc) {
  if (forget_levels(pc)) forget_pattern(pc);
  const bool keeps_levels = has_been_set_up(pc) && keeps_pattern(pc) && gamg_reuses_interpolation(pc);
  keeps_levels ? set_up_in_petsc(pc) : coarsen_in_petsc(pc);
}

void set_up_own_type(PC pc, GamgState &state) {
  const GamgSettings settings = gamg_settings_of(pc);
  if (const char *option = unsupported_option_in(pc, settings))
    throw Error(Error::Kind::unsupported, std::string("-pc_gamg_type shellgraph does not support ") + option);
  if (settings.layout_option)
    notice(comm_of(pc),
           std::string("-pc_gamg_type shellgraph lays out its own levels, and ignores ") + settings.layout_option);
  if (state.has_fallen_back && keeps_pattern(pc)) return set_up_with_stock(pc);
  const Options options = Options::of_solver(owning_solver_of(pc));
  attached<OwnMultigrid>(pc).hand_back = nullptr;
  attached<OwnMultigrid>(pc).follows_wear = false;
  const std::string cause = set_up_levels(pc, AggregationKind(pc, settings), options);
  state.has_fallen_back = !cause.empty();
  if (cause.empty()) return;
  note_fallback(options, "stock set-up", describe(pc) + ": " + cause);
  notice(comm_of(pc), "-pc_gamg_type shellgraph falls back to GAMG's own aggregation: " + cause);
  set_up_with_stock(pc);
}

// Gives the cause if GAMG must build its own levels.
std::string stand_in_for_gamg(PC pc, KSP solver) {
  const Options options = Options::of_solver(solver);
  if (!reader_for(solver)) return describe(solver) + " is not recorded";
  if (is_inside_larger_solver(solver)) return "it is a block of a solver on more ranks";
  if (options.is_automatic && !own_multigrid_of(pc) && !is_above_floor(solver, options))
    return "the problem is too small";
  if (gamg_type_of(pc) == PCGAMGCLASSICAL) {
    ClassicalOptions classical;
    classical.max_levels = most_gamg_levels(pc);
    return set_up_levels(pc, ClassicalKind(pc, classical), options);
  }
  if (gamg_type_of(pc) != PCGAMGAGG) return "its type needs the mesh";
  const GamgSettings settings = gamg_settings_of(pc);
  if (const char *option = unsupported_option_in(pc, settings)) return std::string("only it has ") + option;
  return set_up_levels(pc, AggregationKind(pc, settings), options);
}

void set_up_under_switch(PC pc, KSP solver, GamgState &state) {
  const bool keeps_stock_levels = has_been_set_up(pc) && keeps_pattern(pc) && !own_multigrid_of(pc);
  if (state.was_handed_back || keeps_stock_levels) return set_up_with_stock(pc);
  if (const std::string cause = stand_in_for_gamg(pc, solver); !cause.empty()) {
    note_cause("multigrid", describe(pc) + " builds its own levels: " + cause);
    return set_up_with_stock(pc);
  }
  note_cause("multigrid", describe(pc) + ": the plugin builds its levels");
  hand_out_levels_as_aij(pc);
  auto &own = attached<OwnMultigrid>(pc);
  own.follows_wear = true;
  own.hand_back = [pc, &state](const std::string &cause) {
    state.was_handed_back = true;
    forget_levels(pc);
    reset_multigrid(pc);
    report_hand_back(pc, cause);
  };
}

void set_up_gamg(PC pc) {
  auto &state = attached<GamgState>(pc);
  if (has_own_gamg_type(pc)) return set_up_own_type(pc, state);
  if (KSP solver = owning_solver_of(pc); solver && wants_own_multigrid(solver))
    return set_up_under_switch(pc, solver, state);
  const Stopwatch watch(keeps_pattern(pc) ? SolverLog::new_values : SolverLog::gamg_levels);
  set_up_with_stock(pc);
}

PetscErrorCode construct_gamg_type(PC pc) {
  return SG_BOUNDARY([&] {
    allow_plain_mpi();
    make_own_gamg_type(pc);
    hand_out_levels_as_aij(pc);
    set_up_by(pc, set_up_gamg);
    start_owners_in_background(comm_of(pc), Options::read());
  });
}

// PETSc would first destroy the aggregation's settings and coordinates, which this type shares.
PetscErrorCode set_gamg_type(PC pc, PCGAMGType type) {
  if (type && std::string_view(type) == PCGAMGSHELLGRAPH) return construct_gamg_type(pc);
  return SG_BOUNDARY([&] { SG_PETSC(original(pc, set_gamg_type)(pc, type)); });
}

void adapt_gamg(PC pc) {
  forget_levels(pc);
  install_hook(pc, "PCGAMGSetType_C", set_gamg_type);
  set_up_by(pc, set_up_gamg);
}

}  // namespace

void register_gamg_type() {
  on_constructing(PCGAMG, adapt_gamg);
  SG_PETSC(PCGAMGRegister(PCGAMGSHELLGRAPH, construct_gamg_type));
  register_level_matrices();
}

void time_gamg_set_ups(PC pc) {
  if (pc && has_type(pc, {PCGAMG}) && preconditioning_matrix_of(pc) && is_adopted(preconditioning_matrix_of(pc)))
    set_up_by(pc, set_up_gamg);
}

}  // namespace shellgraph
