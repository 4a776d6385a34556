#include "petsc/multigrid/substitute.hpp"

#include "petsc/base/hooks.hpp"
#include "petsc/base/internal_objects.hpp"
#include "petsc/base/report.hpp"
#include "petsc/internals/postponed_setup.hpp"
#include "petsc/internals/preconditioners.hpp"
#include "petsc/ksp/inner_solve.hpp"
#include "petsc/multigrid/aggregation_kind.hpp"
#include "petsc/multigrid/boomeramg_options.hpp"
#include "petsc/multigrid/classical_type.hpp"
#include "petsc/multigrid/owning_solver.hpp"
#include "petsc/reading/aij.hpp"
#include "petsc/reading/nodes.hpp"
#include "petsc/reading/pc_setup.hpp"
#include "petsc/solve/ksp_solve.hpp"
#include "petsc/streams/teams.hpp"

namespace shellgraph {
namespace {

constexpr const char *boomeramg = "boomeramg";

// It is attached to the package's PC.
struct Substitute {
  static constexpr const char *key = "shellgraph substitute";

  BoomerAmgOptions boomeramg;
  bool was_handed_back = false;
  bool package_needs_new_pattern = false;  // One of the set-ups that it has missed had one.
  Owned<KSP> solver;                       // Its preconditioner is the plugin's multigrid.
  std::uint64_t set_ups = 0;               // Of the package's PC, when the solver last followed it.
};

// It is attached to the plugin's multigrid.
struct SubstituteSetUp {
  static constexpr const char *key = "shellgraph substitute's set-up";

  Options options;
  std::string failure;
};

// One PC type stands for all of hypre's methods, and only a PETSc with hypre has their getter. Null for ML.
const char *hypre_method_of(PC pc) {
  const auto getter = composed<PetscErrorCode(PC, const char **)>(pc, "PCHYPREGetType_C");
  const char *method = getter ? get(getter, pc) : nullptr;
  return getter && !method ? boomeramg : method;
}

// Empty if the plugin has a multigrid like it.
std::string only_in_package(PC pc) {
  const char *method = hypre_method_of(pc);
  if (method && method != std::string_view(boomeramg)) return method;
  return method ? attached<Substitute>(pc).boomeramg.only_in_hypre : "";
}

void set_up_package(PC pc) {
  if (std::exchange(attached<Substitute>(pc).package_needs_new_pattern, false)) forget_pattern(pc);
  set_up_in_petsc(pc);
}

void set_substituted(PC pc, bool is_wanted);

void postpone_package(PC pc) {
  if (KSP owner = owning_solver_of(pc); owner && wants_own_multigrid(owner)) set_substituted(pc, true);
  attached<Substitute>(pc).package_needs_new_pattern |= !keeps_pattern(pc);
  if (!find<IsSubstituted>(pc) || !only_in_package(pc).empty() || !can_postpone_set_up(pc)) return set_up_package(pc);
  postpone_set_up(pc, [pc] { set_up_package(pc); });
}

PetscErrorCode reset_package(PC pc) {
  return SG_BOUNDARY([&] {
    attached<Substitute>(pc).solver = {};
    if (const auto reset = original(pc, reset_package)) SG_PETSC(reset(pc));
  });
}

PetscErrorCode destroy_package(PC pc) {
  return SG_BOUNDARY([&] {
    if (const auto destroy = original(pc, destroy_package)) SG_PETSC(destroy(pc));
    detach<Substitute>(pc);
    detach<IsSubstituted>(pc);
  });
}

PetscErrorCode view_substitute(PC pc, PetscViewer viewer) {
  return SG_BOUNDARY([&] {
    KSP solver = attached<Substitute>(pc).solver;
    if (solver && has_type(viewer, {PETSCVIEWERASCII})) {
      SG_PETSC(PetscViewerASCIIPrintf(viewer, "  shellgraph: this stands in for it in recorded solves:\n"));
      SG_PETSC(PetscViewerASCIIPushTab(viewer));
      SG_PETSC(has_type(solver, {KSPPREONLY}) ? PCView(pc_of(solver), viewer) : KSPView(solver, viewer));
      SG_PETSC(PetscViewerASCIIPopTab(viewer));
    } else if (const auto view = original(pc, view_substitute)) {
      SG_PETSC(view(pc, viewer));
    }
  });
}

void set_substituted(PC pc, bool is_wanted) {
  auto &substitute = attached<Substitute>(pc);
  if (!is_wanted || substitute.was_handed_back || !only_in_package(pc).empty()) {
    substitute.solver = {};
    return detach<IsSubstituted>(pc);
  }
  attached<IsSubstituted>(pc);
  if (is_set_up_postponed(pc)) return;
  // Naming the default fills the table of functions, as the package's set-up would.
  if (const auto set_type = composed<PetscErrorCode(PC, const char *)>(pc, "PCHYPRESetType_C"))
    SG_PETSC(set_type(pc, boomeramg));
  install_hook(pc, functions_of(pc).reset, reset_package);
  install_hook(pc, functions_of(pc).view, view_substitute);
}

PetscErrorCode read_hypre_options(PC pc, PetscOptionItems items) {
  return SG_BOUNDARY([&] {
    SG_PETSC(original(pc, read_hypre_options)(pc, items));
    install_hook(pc, functions_of(pc).setfromoptions, read_hypre_options);
    attached<Substitute>(pc).boomeramg.read(pc);
  });
}

// Each of hypre's methods brings its own function for the options.
PetscErrorCode set_hypre_method(PC pc, const char *method) {
  return SG_BOUNDARY([&] {
    SG_PETSC(original(pc, set_hypre_method)(pc, method));
    install_hook(pc, functions_of(pc).setfromoptions, read_hypre_options);
  });
}

void watch_package(PC pc) {
  install_hook(pc, functions_of(pc).destroy, destroy_package);
  set_up_by(pc, postpone_package);
  if (!has_type(pc, {PCHYPRE})) return;
  install_hook(pc, functions_of(pc).setfromoptions, read_hypre_options);
  install_hook(pc, "PCHYPRESetType_C", set_hypre_method);
}

void hand_back(PC pc, const std::string &cause) {
  attached<Substitute>(pc).was_handed_back = true;
  set_substituted(pc, false);
  report_hand_back(pc, cause);
  catch_up(pc);
}

// A failure must not raise an error, since the package can still take over.
void set_up_substitute(PC own) {
  auto &[options, failure] = attached<SubstituteSetUp>(own);
  failure = has_type(own, {PCGAMG}) ? set_up_levels(own, AggregationKind(own, gamg_settings_of(own)), options)
                                    : set_up_levels(own, ClassicalKind(own, classical_options_of(own)), options);
  if (!failure.empty()) SG_PETSC(PCSetFailedReason(own, PC_SETUP_ERROR));
}

Owned<KSP> make_solver(PC pc) {
  const WithoutOptions internal;
  Owned<KSP> solver;
  SG_PETSC(KSPCreate(comm_of(pc), solver.out()));
  SG_PETSC(KSPSetOptionsPrefix(solver, prefix_of(pc)));
  PC own = get(KSPGetPC, solver.get());
  SG_PETSC(PCSetType(own, hypre_method_of(pc) ? PCSHELLGRAPHAMG : PCGAMG));
  set_up_by(own, set_up_substitute);
  attached<OwnMultigrid>(own).follows_wear = true;
  attached<OwnMultigrid>(own).hand_back = [pc](const std::string &cause) { hand_back(pc, cause); };
  return solver;
}

// BoomerAMG may be a solver of its own: some cycles, or as many as a tolerance on the true residual needs.
void carry_over_settings(PC pc, const BoomerAmgOptions &options, KSP solver) {
  const bool iterates = options.cycles > 1;
  SG_PETSC(KSPSetType(solver, iterates ? KSPRICHARDSON : KSPPREONLY));
  SG_PETSC(KSPSetNormType(solver, iterates && options.tolerance > 0 ? KSP_NORM_UNPRECONDITIONED : KSP_NORM_NONE));
  SG_PETSC(KSPSetTolerances(solver, std::min<PetscReal>(options.tolerance, 0.5), 0, PETSC_CURRENT, options.cycles));
  if (!hypre_method_of(pc))
    return note_cause("multigrid", describe(pc) + ": the plugin's aggregation stands in for it");
  ClassicalOptions &classical = classical_options_of(pc_of(solver)) = options.classical;
  Mat P = preconditioning_matrix_of(pc);
  const bool splits_node = classical.unknowns > 0 && row_layout(P)->n % classical.unknowns != 0;
  if (on_any_rank(comm_of(pc), splits_node) || get(MatGetBlockSize, P) > 1) classical.unknowns = 0;
  note_cause("multigrid", describe(pc) + ": the plugin's classical multigrid stands in for BoomerAMG");
  for (const std::string &substitution : options.substitutions)
    note_cause("multigrid", describe(pc) + ": " + substitution);
}

// The packages convert these types themselves.
Owned<Mat> as_aij_for_substitute(Mat P) {
  if (!has_type(P, {MATSEQBAIJ, MATMPIBAIJ, MATSEQSBAIJ, MATMPISBAIJ, MATSEQSELL, MATMPISELL, MATIS, MATNEST}))
    return Owned<Mat>::share(P);
  const WithoutOptions internal;
  Owned<Mat> copy;
  SG_PETSC(MatConvert(P, MATAIJ, MAT_INITIAL_MATRIX, copy.out()));
  SG_PETSC(MatSetNearNullSpace(copy, get(MatGetNearNullSpace, P)));
  return copy;
}

// The substitute is set up when the package would have been, so lagging and reuse carry over.
void follow_package(Reading &reading, PC pc, Substitute &substitute) {
  const bool is_due = reading.any_rank(!substitute.solver || substitute.set_ups != setup_count(pc));
  if (is_due) {
    if (!substitute.solver) substitute.solver = make_solver(pc);
    carry_over_settings(pc, substitute.boomeramg, substitute.solver);
    const Owned<Mat> P = as_aij_for_substitute(preconditioning_matrix_of(pc));
    SG_PETSC(KSPSetOperators(substitute.solver, P, P));
  }
  attached<SubstituteSetUp>(pc_of(substitute.solver)).options = reading.options();
  SG_PETSC(KSPSetReusePreconditioner(substitute.solver, is_due ? PETSC_FALSE : PETSC_TRUE));
  set_up_preconditioner(reading, pc_of(substitute.solver));
  substitute.set_ups = setup_count(pc);
}

NotRecordable refusal_for(PC pc, bool is_wanted) {
  const char *method = hypre_method_of(pc);
  const std::string missing = only_in_package(pc);
  const std::string detail = method && missing != method && !missing.empty() ? " with " + missing : "";
  const bool would_switch_help = !is_wanted && missing.empty();
  return {pc, "this type is not recorded" + (method ? std::string(" (hypre's ") + method + detail + ")" : ""),
          would_switch_help ? Cause::Code::unrecorded_type : Cause::Code::other};
}

}  // namespace

void register_substitutes() {
  // Whoever gives the switch expects large solves, so CUDA starts while the program builds its mesh.
  if (const Options options = Options::read(); options.builds_multigrid == true)
    start_owners_in_background(PETSC_COMM_WORLD, options);
  for (const PCType type : {PCHYPRE, PCML}) on_constructing(type, watch_package);
}

void prepare_for_own_multigrid(KSP ksp) {
  PC pc = pc_of(ksp);
  if (!pc || !is_algebraic_multigrid(pc)) return;
  note_owning_solver(ksp);
  if (has_type(pc, {PCHYPRE, PCML})) watch_package(pc);
}

OperatorPtr read_substitute(Reading &reading, PC pc, bool transposed) {
  bool is_wanted = reading.options().builds_multigrid.value_or(false);
  if (KSP owner = owning_solver_of(pc)) is_wanted = Options::of_solver(owner).builds_multigrid.value_or(is_wanted);
  set_substituted(pc, is_wanted);
  if (!find<IsSubstituted>(pc)) throw refusal_for(pc, is_wanted);
  auto &substitute = attached<Substitute>(pc);
  if (const Cause cause = reading.refusal_of([&] { follow_package(reading, pc, substitute); }); !cause.empty()) {
    const std::string failure = attached<SubstituteSetUp>(pc_of(substitute.solver)).failure;
    hand_back(pc, failure.empty() ? cause.message() : failure);
    throw refusal_for(pc, is_wanted);
  }
  if (has_type(substitute.solver.get(), {KSPPREONLY}))
    return read_preconditioner_or_refuse(reading, pc_of(substitute.solver), transposed);
  return read_inner_solve_or_refuse(reading, substitute.solver, {nullptr, transposed});
}

}  // namespace shellgraph
