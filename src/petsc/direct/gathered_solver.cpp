#include "petsc/direct/gathered_solver.hpp"

#include "comm/together.hpp"
#include "petsc/direct/gathering.hpp"
#include "petsc/streams/devices.hpp"

namespace shellgraph {
namespace {

// cuDSS allocates and waits, which would spoil the capture.
void refuse_during_capture() {
  if (has_cuda_context() && application_is_capturing()) throw Unsolvable{"the program is capturing a CUDA graph"};
}

}  // namespace

std::string GatheredSolver::factor(Mat A, const DirectSettings &settings) {
  MPI_Comm comm = comm_of(A);
  const auto size = static_cast<Index>(row_layout(A)->N);
  GatheredRows rows(A);
  const Scalar *values = rows.gather_values(values_);
  const std::uint64_t own_pattern = Hash().add(rows.own_pattern_hash()).add(settings.kind).value();
  const auto summarize = [&] {
    const DirectSolver &done = *solver();
    summary_ = {done.factors().entries, done.factors().negative_pivots().value_or(-1), done.factorizations()};
    if (ranks_of(comm) > 1) vector_.resize(size);
  };
  const auto refactor = [&] {
    refuse_during_capture();
    solver()->factor(values);
    summarize();
  };
  const bool is_new = on_any_rank(comm, std::exchange(own_pattern_, std::nullopt) != own_pattern);
  // The ordering depends on which diagonal entries are zero, so after a failure a new one is tried.
  if (is_new || !on_first_rank(comm, Waiting::busy, refactor).empty()) {
    if (!is_new) discard();
    const CsrPattern pattern = rows.gather_pattern();
    const cpu_set_t cores = cores_near_first_rank(comm);
    std::string cause = on_first_rank(comm, Waiting::asleep, [&] {
      refuse_during_capture();
      analysed_.emplace(settings, size, pattern, values, cores);
      summarize();
    });
    if (!cause.empty()) return cause;
  }
  SG_MPI(MPI_Bcast(&summary_, sizeof(summary_), MPI_BYTE, 0, comm));
  own_pattern_ = own_pattern;
  return "";
}

std::string GatheredSolver::solve(PetscLayout layout_of_b, const Scalar *b, PetscLayout layout_of_x, Scalar *x) {
  const bool is_alone = layout_of_b->size == 1;
  if (!is_alone) gather_vector(layout_of_b, b, vector_.data());
  std::string cause = on_first_rank(layout_of_b->comm, Waiting::busy, [&] {
    if (!solver()->solve(is_alone ? b : vector_.data(), is_alone ? x : vector_.data()))
      throw Unsolvable{"a solution was not accurate"};
  });
  if (cause.empty() && !is_alone) scatter_vector(layout_of_x, vector_.data(), x);
  return cause;
}

void GatheredSolver::discard() {
  if (analysed_) analysed_->discard();
  analysed_.reset();
  own_pattern_.reset();
  values_ = std::vector<Scalar>();
}

}  // namespace shellgraph
