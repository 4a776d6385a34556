#include "petsc/multigrid/classical_type.hpp"

#include "petsc/base/hooks.hpp"
#include "petsc/base/report.hpp"
#include "petsc/internals/plain_mpi.hpp"
#include "petsc/internals/preconditioners.hpp"
#include "petsc/mat/level_scaling.hpp"
#include "petsc/multigrid/owning_solver.hpp"
#include "petsc/reading/pc_setup.hpp"
#include "petsc/streams/devices.hpp"

namespace shellgraph {
namespace {

void set_up_classical(PC pc) {
  const ClassicalKind kind(pc, classical_options_of(pc));
  Options options = Options::of_solver(owning_solver_of(pc));
  auto &own = attached<OwnMultigrid>(pc);
  own.follows_wear = true;
  own.hand_back = nullptr;
  const std::string cause = set_up_levels(pc, kind, options);
  if (cause.empty()) return;
  note_fallback(options, "levels on the CPU", describe(pc) + ": " + cause);
  options.backend = Backend::host;
  options.memory_limit = SIZE_MAX;
  if (const std::string last = set_up_levels(pc, kind, options.without_teams()); !last.empty())
    throw Error(Error::Kind::unsupported, "-pc_type shellgraphamg cannot build its levels: " + last);
  own.type.clear();  // They are PETSc's to apply.
  notice(comm_of(pc), "-pc_type shellgraphamg builds its levels on the CPU: " + cause);
}

PetscErrorCode set_classical_from_options(PC pc, PetscOptionItems PetscOptionsObject) {
  ClassicalOptions *options = nullptr;
  PetscFunctionBegin;
  PetscCall(SG_BOUNDARY([&] { options = &classical_options_of(pc); }));
  PetscOptionsHeadBegin(PetscOptionsObject, "Classical multigrid on the GPU");
  const std::tuple<const char *, const char *, PetscReal *> fractions[] = {
      {"-pc_shellgraphamg_threshold", "A coupling is strong from this fraction of a row's largest",
       &options->threshold},
      {"-pc_shellgraphamg_max_row_sum", "A row with a larger sum over its diagonal is only smoothed",
       &options->max_row_sum},
      {"-pc_shellgraphamg_truncation", "Weights below this fraction of a row's largest are dropped",
       &options->truncation}};
  for (const auto &[name, text, value] : fractions)
    PetscCall(PetscOptionsReal(name, text, nullptr, *value, value, nullptr));
  const std::tuple<const char *, const char *, PetscInt *> counts[] = {
      {"-pc_shellgraphamg_max_interp_entries", "Entries that an interpolation's row keeps",
       &options->max_interp_entries},
      {"-pc_shellgraphamg_aggressive_levels", "Levels that are coarsened twice", &options->aggressive_levels},
      {"-pc_shellgraphamg_unknowns", "Unknowns of a node; 0 is the matrix's block size", &options->unknowns},
      {"-pc_shellgraphamg_max_levels", "Most levels", &options->max_levels},
      {"-pc_shellgraphamg_coarse_size", "A level with at most so many rows is solved directly", &options->coarse_size}};
  for (const auto &[name, text, value] : counts)
    PetscCall(PetscOptionsInt(name, text, nullptr, *value, value, nullptr));
  PetscCall(PetscOptionsBool("-pc_shellgraphamg_nodal", "Coarsen whole nodes", nullptr, options->is_nodal,
                             &options->is_nodal, nullptr));
  PetscOptionsHeadEnd();
  PetscFunctionReturn(PETSC_SUCCESS);
}

void view_sizes_of_levels(PC pc, PetscViewer viewer) {
  const MultigridStructure mg = multigrid_structure_of(pc);
  double all_rows = 0, all_entries = 0, rows = 0, entries = 0;
  for (std::size_t k = 0; k < mg.levels.size(); ++k) {
    Mat matrix = preconditioning_matrix_of(pc_of(mg.levels[k].down));
    MatInfo info{};
    SG_PETSC(MatGetInfo(matrix, MAT_GLOBAL_SUM, &info));
    all_rows += rows = static_cast<double>(row_layout(matrix)->N);
    all_entries += entries = info.nz_used;
    SG_PETSC(PetscViewerASCIIPrintf(viewer, "  level %zu: %.0f rows, %.0f entries\n", k, rows, entries));
  }
  SG_PETSC(PetscViewerASCIIPrintf(viewer, "  Complexity:    grid = %g    operator = %g\n",
                                  all_rows / std::max(rows, 1.0), all_entries / std::max(entries, 1.0)));
}

PetscErrorCode view_classical(PC pc, PetscViewer viewer) {
  return SG_BOUNDARY([&] {
    if (has_type(viewer, {PETSCVIEWERASCII})) {
      const ClassicalOptions &options = classical_options_of(pc);
      SG_PETSC(PetscViewerASCIIPrintf(
          viewer, "  PMIS by %s, threshold %g, max row sum %g, %" PetscInt_FMT " aggressive levels\n",
          options.is_nodal ? "node" : "unknown", static_cast<double>(options.threshold),
          static_cast<double>(options.max_row_sum), options.aggressive_levels));
      SG_PETSC(PetscViewerASCIIPrintf(
          viewer, "  extended+i interpolation, at most %" PetscInt_FMT " entries a row, truncation %g\n",
          options.max_interp_entries, static_cast<double>(options.truncation)));
      if (has_been_set_up(pc)) view_sizes_of_levels(pc, viewer);
    }
    if (has_been_set_up(pc)) SG_PETSC(original(pc, view_classical)(pc, viewer));
  });
}

PetscErrorCode construct_classical(PC pc) {
  return SG_BOUNDARY([&] {
    allow_plain_mpi();
    SG_PETSC(PCSetType(pc, PCMG));
    SG_PETSC(PetscObjectChangeTypeName(object(pc), PCSHELLGRAPHAMG));
    classical_options_of(pc) = {};
    install_hook(pc, functions_of(pc).setfromoptions, set_classical_from_options);
    install_hook(pc, functions_of(pc).view, view_classical);
    hand_out_levels_as_aij(pc);
    set_up_by(pc, set_up_classical);
    start_owners_in_background(comm_of(pc), Options::read());
  });
}

}  // namespace

void register_classical_type() {
  SG_PETSC(PCRegister(PCSHELLGRAPHAMG, construct_classical));
  register_level_scaling();
}

ClassicalOptions &classical_options_of(PC pc) { return attached<ClassicalOptions>(pc, "shellgraph classical options"); }

}  // namespace shellgraph
