#include "petsc/auto_backend.hpp"

#include <petsc/private/kspimpl.h>
#include <petsc/private/matimpl.h>
#include <petsc/private/pcimpl.h>

#include "comm/together.hpp"
#include "operators/incomplete_lu.hpp"
#include "petsc/aij.hpp"
#include "petsc/devices.hpp"
#include "petsc/mirror.hpp"
#include "petsc/shell.hpp"
#include "petsc/vectors.hpp"

namespace shellgraph {
namespace {

// By all solvers, since a program may make a new one for each solve.
double seconds_lost_on_cpu = 0;

Workload::Preconditioner kind_of(PC pc) {
  using Kind = Workload::Preconditioner;
  if (has_type(pc, {PCNONE, PCJACOBI, PCPBJACOBI, PCMAT})) return Kind::diagonal;
  if (has_type(pc, {PCILU, PCICC, PCBJACOBI}) && is_aij(pc->pmat)) return Kind::factors;
  return has_type(pc, {PCMG, PCGAMG}) ? Kind::multigrid : Kind::on_host;
}

double entries_of(Mat A) {
  MatInfo info{};
  if (can_mirror(A) && A->assembled && A->ops->getinfo) SG_PETSC(MatGetInfo(A, MAT_LOCAL, &info));
  return info.nz_used;
}

double count_levels(AijRows rows) {
  if (rows.owned.entries() == 0 || rows.owned.entries() > max_local_size) return 0;
  const std::vector<Index> levels = levels_of_rows(local_index(rows.matrix->rmap->n), rows.owned.pattern(), true);
  return 1 + *std::max_element(levels.begin(), levels.end());
}

}  // namespace

// Counting takes as long as an iteration on the CPU, which is small beside the factorization.
double AutoBackend::levels_of(Mat P) {
  if (work_.preconditioner != Workload::Preconditioner::factors || !P->assembled) return 0;
  const AijRows rows = AijRows::of(P);
  if (std::exchange(pattern_stamp_, rows.pattern_stamp()) != rows.pattern_stamp()) levels_ = count_levels(rows);
  return levels_;
}

void AutoBackend::choose(KSP ksp) {
  Mat A = ksp->pc->mat;
  Mat P = ksp->pc->pmat;
  const std::uint64_t stamp = Hash().add(object(P)->id).add(object(P)->state).value();
  work_.preconditioner = kind_of(ksp->pc);
  work_.stock_uses_gpu = is_cuda(ksp->vec_sol) || is_captured_shell(A);
  work_.matrix_is_on_host = !can_mirror(A) && !is_captured_shell(A);
  work_.matrix_is_converted = is_converted_at_each_solve(A);
  work_.digits = -std::log10(std::clamp<double>(ksp->rtol, 1e-16, 1));
  work_.most_iterations = static_cast<double>(ksp->max_it);
  const bool needs_start = !work_.stock_uses_gpu && !cuda_has_started();
  const auto [rows, entries, levels, is_new, start_up] = largest_on_any_rank<5>(
      comm_of(ksp), {static_cast<double>(A->rmap->n), entries_of(can_mirror(A) ? A : P), levels_of(P),
                     std::exchange(matrix_stamp_, stamp) != stamp ? 1.0 : 0.0,
                     needs_start ? std::max(CostModel::cuda_start_up_seconds - seconds_lost_on_cpu, 0.0) : 0.0});
  work_.ranks = A->rmap->size;
  work_.rows = rows;
  work_.entries = entries;
  work_.levels = levels;
  work_.has_new_values = is_new > 0;
  work_.start_up_seconds = start_up;
  ask_model(ksp);
}

void AutoBackend::confirm(KSP ksp, const Communicator &ranks) {
  if (std::exchange(work_.ranks_taking_turns, ranks.ranks_taking_turns()) != ranks.ranks_taking_turns()) ask_model(ksp);
}

void AutoBackend::ask_model(KSP ksp) {
  const CostModel::Choice choice = model_.choose(work_);
  if (!choice.records) throw NotRecordable{describe(ksp) + ": auto chose it, since " + choice.reason};
  reason_to_record_ = choice.reason;
}

void AutoBackend::note_stock_solve(KSP ksp) {
  const double forgone = model_.note_stock_solve(work_, static_cast<double>(ksp->its));
  if (!work_.stock_uses_gpu) seconds_lost_on_cpu += forgone;
}

void AutoBackend::note_recorded_solve(KSP ksp) { model_.note_recorded_solve(static_cast<double>(ksp->its)); }

void AutoBackend::forget_all_solves() { seconds_lost_on_cpu = 0; }

}  // namespace shellgraph
