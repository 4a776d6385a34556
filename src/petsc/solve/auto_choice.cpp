#include "petsc/solve/auto_choice.hpp"

#include <cstdlib>
#include "comm/node.hpp"
#include "petsc/base/vectors.hpp"
#include "petsc/internals/solver.hpp"
#include "petsc/mat/floor.hpp"
#include "petsc/mat/level_matrix.hpp"
#include "petsc/shell/shell.hpp"
#include "petsc/streams/devices.hpp"
#include "petsc/streams/teams.hpp"

namespace shellgraph {
namespace {

// The other ranks of the job cannot be asked, so any of them may be solving on a communicator like this one.
int crowd_on_gpus(const Roster &roster) {
  const int gpus = count_gpus_on_node();
  if (roster.ranks() >= PetscGlobalSize || gpus == 0) return 1;
  int ranks_on_node = PetscGlobalSize;
  for (const char *variable : {"SLURM_NTASKS_PER_NODE", "MPI_LOCALNRANKS", "OMPI_COMM_WORLD_LOCAL_SIZE"}) {
    if (const char *count = std::getenv(variable)) ranks_on_node = std::max(std::atoi(count), 1);
  }
  return std::max(ranks_on_node * roster.owner_count() / (roster.ranks() * gpus), 1);
}

// Collective the first time.
History::Placement &placement_of(KSP ksp, const Options &options) {
  const Roster &roster = roster_of(comm_of(ksp), options);
  auto &placements = history_of(comm_of(ksp)).placements;
  if (const auto known = placements.find(roster.owner_count()); known != placements.end()) return known->second;
  const int crowd = largest_on_any_rank(comm_of(ksp), crowd_on_gpus(roster));
  return placements[roster.owner_count()] = {
             {rates_from_options(), roster.ranks(), roster.node_count(), roster.owner_count(), false, crowd}};
}

double own_entries_of(KSP ksp) {
  return std::max(expected_entries_of(matrix_of(pc_of(ksp))),
                  expected_entries_of(preconditioning_matrix_of(pc_of(ksp))));
}

// The rank with the most entries sets the pace, so all count as having that many.
Problem problem_of(KSP ksp, double most_entries_on_a_rank) {
  Mat A = matrix_of(pc_of(ksp));
  Vec x = fields_of(ksp).x;  // A set-up may come before any solve.
  return {static_cast<double>(row_layout(A)->N), most_entries_on_a_rank * row_layout(A)->size,
          (x ? is_cuda(x) : makes_cuda_vectors(A)) || is_captured_shell(A)};
}

// Solvers of the same kind are taken to do the same job.
std::uint64_t kind_of(KSP ksp) {
  Hash hash;
  const std::string_view prefix = prefix_of(ksp) ? prefix_of(ksp) : "";
  for (const std::string_view text : {type_of(ksp), type_of(pc_of(ksp)), type_of(matrix_of(pc_of(ksp))), prefix})
    hash.add_bytes(text.data(), text.size()).add(text.size());
  return hash.value();
}

std::uint64_t objects_of(KSP ksp) {
  PC pc = pc_of(ksp);
  Hash hash = Hash().add(id_of(pc));
  for (Mat A : {matrix_of(pc), preconditioning_matrix_of(pc)}) hash.add(id_of(A)).add(get(MatGetNonzeroState, A));
  return hash.value();
}

// The first residual takes about as long as an iteration.
double iterations_of(KSP ksp) {
  const bool has_residual = reader_for(ksp)->method != &methods::preonly;
  return static_cast<double>(fields_of(ksp).iterations) + (has_residual ? 1 : 0);
}

PetscErrorCode explain(KSP ksp, Choice choice, const Problem &problem, const Ledger &ledger) {
  PetscFunctionBegin;
  PetscCall(PetscInfo(ksp,
                      "shellgraph %s, since %s: %.0f rows and %.0f entries; by the model a replay saves %.3g s, a "
                      "recording takes %.3g s, and %.3g s are not repaid\n",
                      choice.records ? "records" : "leaves the solve to PETSc", choice.reason, problem.rows,
                      problem.entries, ledger.expected_saving(), ledger.price(), ledger.debt()));
  PetscFunctionReturn(PETSC_SUCCESS);
}

}  // namespace

bool is_above_floor(KSP ksp, const Options &options) {
  if (has_type(matrix_of(pc_of(ksp)), {level_matrix_type})) return true;  // PETSc would first have to download it.
  double entries = own_entries_of(ksp);
  keep_largest(comm_of(ksp), &entries, 1);
  return is_above_floor(placement_of(ksp, options).machine, problem_of(ksp, entries));
}

void AutoChoice::choose(KSP ksp, const Options &options) {
  placement_ = &placement_of(ksp, options);
  const Machine &machine = placement_->machine;
  const std::uint64_t kind = kind_of(ksp), objects = objects_of(ksp);
  const bool is_new_kind = std::exchange(kind_, kind) != kind;
  const bool is_new = std::exchange(objects_, objects) != objects || is_new_kind;
  if (is_new) own_entries_ = own_entries_of(ksp);
  double largest[] = {own_entries_, is_new ? 1.0 : 0.0, unentered_ ? unentered_->own_entries : 0};
  keep_largest(comm_of(ksp), largest, 3);
  if (const auto last = std::exchange(unentered_, std::nullopt))
    ledger_.note_recorded_solve(last->iterations, largest[2] * machine.gpus);
  history_ = &history_of(comm_of(ksp));
  if (is_new_kind) ledger_ = history_->ledgers[kind];
  problem_ = problem_of(ksp, largest[0]);
  has_new_objects_ = largest[1] > 0;
  take(ksp, ledger_.choose(machine, problem_, has_new_objects_));
}

void AutoChoice::confirm_with_gpus(KSP ksp, const Options &options) {
  if (std::exchange(placement_->knows_gpus, true)) return;
  MPI_Comm comm = comm_of(ksp);
  Machine &machine = placement_->machine;
  const TeamPtr team = team_for(comm, resolved_backend(comm, options), options);
  machine.ranks_take_turns = team->any_rank(team->owners()->ranks_taking_turns() > 1);
  if (machine.ranks_take_turns) take(ksp, ledger_.choose(machine, problem_, false));
}

void AutoChoice::confirm_with_program(KSP ksp, const RecordedSolve &recorded) {
  if (!ledger_.needs_program() && !recorded.has_new_program()) return;
  const Iteration own = recorded.iteration();
  double largest[] = {own.entries, own.objects, own.host_steps, own.sweep_seconds};
  keep_largest(comm_of(ksp), largest, 4);
  const Iteration all{largest[0] * placement_->machine.gpus, largest[1], largest[2], largest[3]};
  const Choice choice = ledger_.note_program(all, !recorded.has_new_program());
  if (!choice.records) take(ksp, choice);
}

void AutoChoice::take(KSP ksp, Choice choice) {
  choice_ = choice;
  SG_PETSC(explain(ksp, choice, problem_, ledger_));
  if (choice.records) return;
  throw NotRecordable{ledger_.was_refused() && !refusal_.empty()
                          ? refusal_
                          : Cause(ksp, std::string("auto chose it, since ") + choice.reason)};
}

void AutoChoice::note_stock_solve(KSP ksp, const Cause &cause) {
  if (choice_.records) {
    ledger_.note_refusal();
    refusal_ = cause;
  }
  ledger_.note_stock_solve(iterations_of(ksp));
  publish();
}

void AutoChoice::note_recorded_solve(KSP ksp, const RecordedSolve &recorded) {
  double entries = recorded.entries_of_last_solve();
  if (has_new_objects_) {  // This KSP may not solve again, and the next one needs the whole ledger.
    keep_largest(comm_of(ksp), &entries, 1);
    ledger_.note_recorded_solve(iterations_of(ksp), entries * placement_->machine.gpus);
  } else {
    unentered_ = {iterations_of(ksp), entries};
  }
  publish();
}

}  // namespace shellgraph
