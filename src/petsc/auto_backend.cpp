#include "petsc/auto_backend.hpp"

#include <petsc/private/kspimpl.h>
#include <petsc/private/matimpl.h>
#include <petsc/private/pcimpl.h>

#include "comm/together.hpp"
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
  const CsrPattern pattern = rows.owned.pattern();
  std::vector<Index> level(rows.matrix->rmap->n, 1);
  for (Index row = 0; row < rows.matrix->rmap->n; ++row) {
    for (Index at = pattern.starts[row]; at < pattern.starts[row + 1] && pattern.columns[at] < row; ++at) {
      level[row] = std::max(level[row], level[pattern.columns[at]] + 1);
    }
  }
  return *std::max_element(level.begin(), level.end());
}

}  // namespace

// Counting takes as long as an iteration on the CPU, which is small beside the factorization.
double AutoBackend::levels_of(Mat P) {
  if (work_.preconditioner != Workload::Preconditioner::factors || !P->assembled) return 0;
  const AijRows rows = AijRows::of(P);
  if (std::exchange(pattern_stamp_, rows.pattern_stamp()) != rows.pattern_stamp()) levels_ = count_levels(rows);
  return levels_;
}

CostModel::Choice AutoBackend::choose(KSP ksp) {
  Mat A = ksp->pc->mat;
  Mat P = ksp->pc->pmat;
  const std::uint64_t stamp = Hash().add(object(P)->id).add(object(P)->state).value();
  work_.preconditioner = kind_of(ksp->pc);
  work_.stock_uses_gpu = is_cuda(ksp->vec_sol) || is_captured_shell(A);
  work_.matrix_is_on_host = !can_mirror(A) && !is_captured_shell(A);
  work_.matrix_is_converted = can_mirror(A) && !is_aij(A);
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
  return model_.choose(work_);
}

void AutoBackend::note_stock_solve(KSP ksp, double seconds) {
  const double forgone =
      model_.note_stock_solve(work_, static_cast<double>(ksp->its), largest_on_any_rank<1>(comm_of(ksp), {seconds})[0]);
  if (!work_.stock_uses_gpu) seconds_lost_on_cpu += forgone;
}

void AutoBackend::note_recorded_solve(KSP ksp, double seconds) {
  model_.note_recorded_solve(work_, static_cast<double>(ksp->its), largest_on_any_rank<1>(comm_of(ksp), {seconds})[0]);
}

}  // namespace shellgraph
