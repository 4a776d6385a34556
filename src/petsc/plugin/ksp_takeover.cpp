#include "petsc/plugin/ksp_takeover.hpp"

#include <array>

#include "petsc/base/events.hpp"
#include "petsc/base/hooks.hpp"
#include "petsc/base/internal_objects.hpp"
#include "petsc/base/process_state.hpp"
#include "petsc/internals/chosen_type.hpp"
#include "petsc/internals/krylov_methods.hpp"
#include "petsc/mat/level_matrix.hpp"
#include "petsc/multigrid/gamg_type.hpp"
#include "petsc/multigrid/owning_solver.hpp"
#include "petsc/multigrid/substitute.hpp"
#include "petsc/plugin/overrides.hpp"
#include "petsc/reading/pc_setup.hpp"
#include "petsc/setup/chebyshev_setup.hpp"
#include "petsc/solve/capture_guard.hpp"
#include "petsc/solve/column_solves.hpp"
#include "petsc/solve/ksp_solve.hpp"

namespace shellgraph {
namespace {

PetscErrorCode solve(KSP ksp) {
  return SG_BOUNDARY([&] {
    solve_or_leave_to_petsc(ksp);
    // KSPSolve() is about to add them.
    if (UncountedSolves::are_under_way()) fields_of(ksp).total_iterations -= fields_of(ksp).iterations;
  });
}

void install_hooks(KSP ksp);

// Some set-ups and setters choose another solve function, so each is followed by taking it over again.
template <class... Arguments>
PetscErrorCode call_original(PetscErrorCode (*hook)(KSP, Arguments...), KSP ksp, Arguments... arguments) {
  return SG_BOUNDARY([&] {
    if (const auto stock = original(ksp, hook)) inside_solver(ksp, [&] { SG_PETSC(stock(ksp, arguments...)); });
    install_hooks(ksp);
  });
}

// PCSetUp() would do so next, too late for the name of the solver's log, and a new type drops the hook that times it.
void give_default_type(PC pc) {
  Owned<PC> asked;
  {
    const WithoutOptions internal;
    SG_PETSC(PCCreate(comm_of(pc), asked.out()));
    SG_PETSC(PCSetOperators(asked, matrix_of(pc), preconditioning_matrix_of(pc)));
    SG_PETSC(PCSetFromOptions(asked));
  }
  SG_PETSC(PCSetType(pc, type_of(asked.get()).data()));
}

PetscErrorCode set_up(KSP ksp) {
  return SG_BOUNDARY([&] {
    apply_overrides(ksp);
    std::optional<Stopwatch> watch;
    if (PC pc = pc_of(ksp); pc && matrix_of(pc) && preconditioning_matrix_of(pc) && is_asked_for(ksp)) {
      guard_solves(ksp);
      if (type_of(pc).empty()) give_default_type(pc);
      watch.emplace(SolverLog::set_up, &log_of(ksp));
      time_set_ups(pc, *watch->log());
    }
    suit_matrices_to_vectors(ksp);
    suit_levels_to_smoother(ksp);
    anticipate_solve(ksp);
    time_gamg_set_ups(pc_of(ksp));
    prepare_for_own_multigrid(ksp);
    choose_column_solves(ksp);
    const auto stock_set_up = [&] { SG_PETSC(call_original(set_up, ksp)); };
    if (!has_type(ksp, {KSPCHEBYSHEV})) return stock_set_up();
    inside_solver(ksp, [&] { set_up_chebyshev(ksp, stock_set_up); });
  });
}

// A handler, since KSPSetFromOptions() skips the type's own function for preonly.
PetscErrorCode keep_options(PetscObject solver, PetscOptionItems PetscOptionsObject, void * /*context*/) {
  KSP ksp = reinterpret_cast<KSP>(solver);
  PetscBool value = PETSC_FALSE;
  PetscFunctionBegin;
  PetscCall(
      PetscOptionsBool("-ksp_shellgraph", "Run this solver as a recorded program", nullptr, value, &value, nullptr));
  PetscCall(SG_BOUNDARY([&] {
    keep_options_of_solver(ksp);
    if (pc_of(ksp)) note_owning_solver(ksp);  // The PC reads its own options, and so its type, after this.
  }));
  PetscFunctionReturn(PETSC_SUCCESS);
}

PetscErrorCode set_from_options(KSP ksp, PetscOptionItems items) { return call_original(set_from_options, ksp, items); }

PetscErrorCode use_single_reduction(KSP ksp, PetscBool value) {
  return call_original(use_single_reduction, ksp, value);
}

// CG's quadratic, (x, A x) / 2 - (b, x), which a recorded method tracks only if it has a region.
PetscErrorCode objective(KSP ksp, PetscReal *value) {
  return SG_BOUNDARY([&] {
    const auto &takeover = attached<Takeover>(ksp);
    const bool is_plain_cg = has_type(ksp, {KSPCG}) && !data_of<CgData>(ksp).has_region();
    if (!takeover.was_recorded || !is_plain_cg) return SG_PETSC(original(ksp, objective)(ksp, value));
    Owned<Vec> work;
    const SolveFields fields = fields_of(ksp);
    SG_PETSC(VecDuplicate(fields.b, work.out()));
    SG_PETSC((fields.is_transposed ? MatMultTranspose : MatMult)(matrix_of(pc_of(ksp)), fields.x, work));
    SG_PETSC(VecAXPBY(work, -1, 0.5, fields.b));
    SG_PETSC(VecDotRealPart(work, fields.x, value));
  });
}

PetscErrorCode reset(KSP ksp) {
  return SG_BOUNDARY([&] {
    auto &takeover = attached<Takeover>(ksp);
    takeover.async_stream.reset();
    takeover.recorded.reset();
    takeover.automatic = {};
    if (const auto stock = original(ksp, reset)) SG_PETSC(stock(ksp));
  });
}

PetscErrorCode view(KSP ksp, PetscViewer viewer) {
  return SG_BOUNDARY([&] {
    const auto &takeover = attached<Takeover>(ksp);
    if (const auto stock = original(ksp, view)) SG_PETSC(stock(ksp, viewer));
    if (takeover.last_solve.empty() || !has_type(viewer, {PETSCVIEWERASCII})) return;
    SG_PETSC(PetscViewerASCIIPrintf(viewer, "  shellgraph: %s\n", takeover.last_solve.c_str()));
  });
}

void install_hooks(KSP ksp) {
  const auto ops = functions_of(ksp);
  if (ops.solve) install_hook(ksp, ops.solve, solve);
  install_hook(ksp, ops.setup, set_up);
  install_hook(ksp, ops.setfromoptions, set_from_options);
  install_hook(ksp, ops.reset, reset);
  install_hook(ksp, ops.view, view);
  install_hook(ksp, "KSPCGUseSingleReduction_C", use_single_reduction);
  install_hook(ksp, "KSPCGGetObjFcn_C", objective);
}

// A constructor is not told its type's name, so each type gets a wrapper of its own.
using Constructor = PetscErrorCode (*)(KSP);
constexpr std::size_t most_types = 96;
struct KspConstructors {
  std::vector<std::pair<std::string, Constructor>> by_number;
};

PetscErrorCode construct_type(KSP ksp, std::size_t type) {
  return SG_BOUNDARY([&] {
    if (!find<Takeover>(ksp)) SG_PETSC(PetscObjectAddOptionsHandler(object(ksp), keep_options, nullptr, nullptr));
    detach<Takeover>(ksp);
    const auto &name_and_constructor = process_state<KspConstructors>().by_number[type];
    SG_PETSC(name_and_constructor.second(ksp));
    check_private_layout(ksp, name_and_constructor.first);
    attached<Takeover>(ksp);
    install_hooks(ksp);
  });
}

// For a solver whose type was set before the plugin was loaded.
void take_over_late(PetscObject solver, PetscObject /*x*/) {
  KSP ksp = reinterpret_cast<KSP>(solver);
  if (find<Takeover>(ksp) || type_of(ksp).empty()) return;
  Owned<KSP> fresh;  // Only a new one has the values by which its struct's layout is checked.
  SG_PETSC(KSPCreate(PETSC_COMM_SELF, fresh.out()));
  SG_PETSC(KSPSetType(fresh, type_of(ksp).data()));
  attached<Takeover>(ksp);
  install_hooks(ksp);
}

template <std::size_t... types>
std::array<Constructor, most_types> make_constructors(std::index_sequence<types...> /*all*/) {
  return {[](KSP ksp) { return construct_type(ksp, types); }...};
}

}  // namespace

void wrap_ksp_types(bool may_have_solvers) {
  if (may_have_solvers) listen_to_events({"KSPSetUp", "KSPSolve", "KSPSolveTranspos"}, take_over_late, {});
  const auto constructors = make_constructors(std::make_index_sequence<most_types>());
  const char **names = nullptr;
  int count = 0;
  SG_PETSC(KSPInitializePackage());
  SG_PETSC(PetscFunctionListGet(KSPList, &names, &count));
  const std::vector<std::string> types(names, names + std::min<std::size_t>(count, most_types));
  SG_PETSC(PetscFree(names));
  for (std::size_t type = 0; type < types.size(); ++type) {
    Constructor stock = nullptr;
    SG_PETSC(PetscFunctionListFind(KSPList, types[type].c_str(), &stock));
    process_state<KspConstructors>().by_number.emplace_back(types[type], stock);
    SG_PETSC(KSPRegister(types[type].c_str(), constructors[type]));
  }
}

}  // namespace shellgraph
