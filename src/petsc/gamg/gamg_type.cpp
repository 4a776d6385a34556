#include "petsc/gamg/gamg_type.hpp"

#include "petsc/base/report.hpp"
#include "petsc/gamg/device_levels.hpp"
#include "petsc/internals/solver.hpp"
#include "petsc/mat/level_matrix.hpp"
#include "petsc/mat/mat_type.hpp"
#include "petsc/reading/aij.hpp"
#include "petsc/reading/pc_setup.hpp"
#include "petsc/solve/ksp_solve.hpp"
#include "petsc/streams/devices.hpp"

namespace shellgraph {
namespace {

struct GamgState {
  static constexpr const char *key = "shellgraph gamg";

  StockSetUp *stock = nullptr;
  std::weak_ptr<DeviceLevels> levels;  // The level matrices own them.
  bool has_fallen_back = false;
};

void require_supported(PC pc, const GamgSettings &settings) {
  const char *option = settings.unsupported_option;
  for (const char *name :
       {"-pc_gamg_mat_coarsen_type", "-pc_gamg_mat_coarsen_strength_index", "-pc_gamg_esteig_pc_type"}) {
    if (!string_option(object(pc), name).empty()) option = name;
  }
  // Lanczos's method stands in for the two usual ones.
  const std::string method = string_option(object(pc), "-pc_gamg_esteig_ksp_type");
  if (!method.empty() && method != KSPCG && method != KSPGMRES) option = "-pc_gamg_esteig_ksp_type";
  if (option) throw Error(Error::Kind::unsupported, std::string("-pc_gamg_type shellgraph does not support ") + option);
}

// Gives the cause if GAMG's own aggregation must do it.
std::string set_up_on_device(PC pc, GamgState &state, const GamgSettings &settings, const Options &options) {
  if (!is_aij(preconditioning_matrix_of(pc))) return "the matrix is not AIJ";
  if (!options.backend) {
    if (const std::string &problem = gpu_survey(comm_of(pc), Certainty::full).problem; !problem.empty()) return problem;
  }
  const RelaxedCapture relaxed;
  try {
    Reading reading(comm_of(pc), {options, nullptr, nesting_of_set_up()});
    std::shared_ptr<DeviceLevels> levels = state.levels.lock();
    if (levels && has_been_set_up(pc) && keeps_pattern(pc) && settings.reuses_interpolation &&
        levels->update(reading, pc, settings))
      return "";
    levels.reset();
    reset_multigrid(pc);
    state.levels = DeviceLevels::build(reading, pc, settings);
    return "";
  } catch (const AgreedShortage &shortage) {
    return shortage.what();
  } catch (const NotRecordable &refusal) {
    return refusal.cause;
  }
}

void set_up_with_stock(PC pc, GamgState &state) {
  if (std::exchange(state.levels, {}).lock()) forget_pattern(pc);
  SG_PETSC(state.stock(pc));
}

PetscErrorCode set_up_gamg(PC pc) {
  return SG_BOUNDARY([&] {
    auto &state = attached<GamgState>(pc);
    if (!has_own_gamg_type(pc)) {
      const Stopwatch watch(keeps_pattern(pc) ? SolverLog::new_values : SolverLog::gamg_levels);
      if (watch.log()) watch.log()->gamg_prefix = prefix_of(pc) ? prefix_of(pc) : "";
      return set_up_with_stock(pc, state);
    }
    const GamgSettings settings = gamg_settings_of(pc);
    require_supported(pc, settings);
    if (state.has_fallen_back && keeps_pattern(pc)) return set_up_with_stock(pc, state);
    const Options options = Options::read();
    const std::string cause = set_up_on_device(pc, state, settings, options);
    state.has_fallen_back = !cause.empty();
    if (cause.empty()) return;
    note_fallback(options, "stock set-up", describe(pc) + ": " + cause);
    notice(comm_of(pc), "-pc_gamg_type shellgraph falls back to GAMG's own aggregation: " + cause);
    set_up_with_stock(pc, state);
  });
}

void hook_gamg_set_up(PC pc) { hook(set_up_function_of(pc), attached<GamgState>(pc).stock, set_up_gamg); }

PetscErrorCode construct_gamg_type(PC pc) {
  return SG_BOUNDARY([&] {
    allow_plain_mpi();
    make_own_gamg_type(pc);
    hook_gamg_set_up(pc);
    if (Options::read().backend != Backend::host) start_cuda_in_background();
  });
}

}  // namespace

void register_gamg_type() {
  SG_PETSC(PCGAMGRegister(PCGAMGSHELLGRAPH, construct_gamg_type));
  register_level_matrices();
}

void time_gamg_set_ups(PC pc) {
  if (pc && has_type(pc, {PCGAMG}) && preconditioning_matrix_of(pc) && is_adopted(preconditioning_matrix_of(pc)))
    hook_gamg_set_up(pc);
}

}  // namespace shellgraph
