#include "petsc/cost_model.hpp"

#include <petsc/private/kspimpl.h>
#include <petsc/private/pcimpl.h>

#include "comm/mpi.hpp"
#include "petsc/aij.hpp"
#include "petsc/vectors.hpp"

namespace shellgraph {
namespace {

constexpr double negligible_seconds = 5e-3;
constexpr int tolerated_slower_solves = 2;

double slowest(KSP ksp, double seconds) {
  SG_MPI(MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, comm_of(ksp)));
  return seconds;
}

// Recording is host work in proportion to the entries. The rates are the benchmark's first solves less its warm ones.
double recording_seconds(KSP ksp) {
  PC pc = ksp->pc;
  if (!is_aij(pc->pmat)) return 0;
  const AijRows rows = AijRows::of(pc->pmat);
  const double an_entry = has_type(pc, {PCILU, PCICC, PCBJACOBI}) ? 65e-9 : has_type(pc, {PCMG, PCGAMG}) ? 45e-9 : 5e-9;
  return slowest(ksp, an_entry * static_cast<double>(rows.owned.entries() + rows.ghost.entries()));
}

}  // namespace

// How long a solve will be is not known beforehand. So a dear recording waits until stock solves have cost as much,
// which is never worse than twice the better choice. On the CPU stock is so much slower that waiting cannot pay.
std::string CostModel::objection(KSP ksp) const {
  if (slower_in_a_row_ >= tolerated_slower_solves) return describe(ksp) + ": auto measured stock PETSc to be faster";
  if (has_recorded_ || !is_cuda(ksp->vec_sol)) return "";
  const double recording = recording_seconds(ksp);
  if (recording <= negligible_seconds || stock_seconds_ >= recording) return "";
  return describe(ksp) + ": auto records a large problem once its solves have taken as long as recording would; " +
         "-shellgraph_backend graph records at once";
}

void CostModel::note_stock_solve(KSP ksp, double seconds) {
  seconds = slowest(ksp, seconds);
  stock_seconds_ += seconds;
  stock_seconds_an_iteration_ = seconds / static_cast<double>(ksp->its + 1);
}

void CostModel::note_recorded_solve(KSP ksp, double seconds) {
  if (!std::exchange(has_recorded_, true) || stock_seconds_an_iteration_ == 0) return;
  const bool is_slower = slowest(ksp, seconds) / static_cast<double>(ksp->its + 1) > stock_seconds_an_iteration_;
  slower_in_a_row_ = is_slower ? slower_in_a_row_ + 1 : 0;
}

}  // namespace shellgraph
