#include "petsc/ksp/inner_counts.hpp"

#include "petsc/internals/krylov_methods.hpp"
#include "petsc/internals/preconditioners.hpp"
#include "petsc/reading/table.hpp"

namespace shellgraph {
namespace {

// Of the matrix and of the preconditioner, as PETSc's form of the method makes them.
struct Applications {
  Applications(KSP ksp, KrylovState::Totals totals) {
    const auto [solves, iterations] = totals;
    matrix = preconditioner = iterations * reader_for(ksp)->method->applications;
    if (has_type(ksp, {KSPPREONLY, KSPNONE})) {
      matrix = 0;
      return;
    }
    const bool has_guess = get(KSPGetInitialGuessNonzero, ksp), on_right = side_of(ksp) == PC_RIGHT;
    const bool is_in_norm = norm_type_of(ksp) == KSP_NORM_PRECONDITIONED || norm_type_of(ksp) == KSP_NORM_NATURAL;
    std::int64_t cycles = solves;
    if (has_type(ksp, {KSPGMRES, KSPFGMRES})) {
      const std::int64_t restart = data_of<GmresData>(ksp).restart;
      cycles = std::max(solves, (iterations + restart - 1) / restart);
    }
    matrix += has_guess ? cycles : cycles - solves;
    if (has_guess && is_in_norm) preconditioner += solves;  // For the norm of the right-hand side.
    if (has_type(ksp, {KSPFGMRES, KSPGCR}) || (on_right && iterations == 0)) return;
    // Once more for the first residual, or on the right side for the solution.
    const bool is_stationary_or_cg = has_type(ksp, {KSPRICHARDSON, KSPCHEBYSHEV, KSPCG, KSPFCG});
    if (is_in_norm || !is_stationary_or_cg) preconditioner += cycles;
  }

  std::int64_t matrix, preconditioner;
};

std::int64_t uses_in_multigrid(PC pc, KSP smoother) {
  const MultigridStructure mg = multigrid_structure_of(pc);
  const bool has_cycles = mg.kind == PC_MG_MULTIPLICATIVE || mg.kind == PC_MG_FULL;
  std::int64_t visits = mg.kind == PC_MG_MULTIPLICATIVE ? mg.cycles : 1;
  for (std::size_t k = mg.levels.size() - 1;; --k) {
    const MultigridStructure::Level &level = mg.levels[k];
    if (k == 0) return visits;
    if (smoother == level.down || smoother == level.up)
      return has_cycles && level.down == level.up ? 2 * visits : visits;
    if (has_cycles) visits = visits * level.coarse_cycles + (mg.kind == PC_MG_FULL ? 1 : 0);
  }
}

std::int64_t uses_in_field_split(PC pc, KSP solver) {
  const auto split = field_split_structure_of(pc);
  if (!split || solver == split->fields.back().solver) return 1;
  const bool solves_first_field_twice = split->kind == PC_COMPOSITE_SCHUR &&
                                        split->factorization == PC_FIELDSPLIT_SCHUR_FACT_FULL && !split->upper_solver &&
                                        !split->keeps_explicit_product;
  return solves_first_field_twice || split->kind == PC_COMPOSITE_SYMMETRIC_MULTIPLICATIVE ? 2 : 1;
}

// In one application of the preconditioner.
std::int64_t uses_of(KSP solver, PC pc) {
  if (is_multigrid(pc)) return uses_in_multigrid(pc, solver);
  if (has_type(pc, {PCFIELDSPLIT})) return uses_in_field_split(pc, solver);
  return has_type(pc, {PCLSC}) ? 2 : 1;
}

}  // namespace

InnerCounts::InnerCounts(const std::vector<InnerSolver> &solvers) {
  for (const InnerSolver &solver : solvers) {
    if (!solver.ksp) continue;
    solvers_[solver.ksp] = {&solver};
    if (solver.parent) children_[solver.parent].insert(solver.ksp);
  }
}

void InnerCounts::forget_solves() {
  for (auto &entry : solvers_) entry.second = {entry.second.solver};
}

void InnerCounts::add_solves(KSP ksp, KrylovState::Totals totals, bool is_sound) {
  if (solvers_.empty()) return;
  const Applications applications(ksp, totals);
  add_applications(pc_of(ksp), applications.preconditioner, is_sound);
  if (Mat A = matrix_of(pc_of(ksp)); has_type(A, {MATSCHURCOMPLEMENT}))
    add_uses(get(MatSchurComplementGetKSP, A), applications.matrix, is_sound);
}

void InnerCounts::add_applications(PC pc, std::int64_t count, bool is_sound) {
  if (const auto children = children_.find(pc); children != children_.end()) {
    for (KSP child : children->second) add_uses(child, count * uses_of(child, pc), is_sound);
  }
  if (!has_type(pc, {PCCOMPOSITE})) return;
  const bool goes_back = get(PCCompositeGetType, pc) == PC_COMPOSITE_SYMMETRIC_MULTIPLICATIVE;
  const PetscInt parts = get(PCCompositeGetNumberPC, pc);
  for (PetscInt k = 0; k < parts; ++k) {
    PC part = nullptr;
    SG_PETSC(PCCompositeGetPC(pc, k, &part));
    add_applications(part, goes_back && k + 1 < parts ? 2 * count : count, is_sound);
  }
}

void InnerCounts::add_uses(KSP ksp, std::int64_t count, bool is_sound) {
  const auto known = solvers_.find(ksp);
  if (known == solvers_.end()) return;  // It is in a host step, where PETSc counts.
  known->second.is_reached = true;
  known->second.is_used |= count > 0;
  known->second.is_inside_sound_solve |= is_sound;
  if (known->second.solver->state) return;
  const std::int64_t iterations = count * known->second.solver->fixed_iterations;
  fields_of(ksp).total_iterations += static_cast<PetscInt>(iterations);
  add_solves(ksp, {count, iterations}, is_sound);
}

}  // namespace shellgraph
