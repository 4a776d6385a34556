#include "petsc/direct/gathered_solver.hpp"

#include "comm/together.hpp"
#include "petsc/streams/teams.hpp"

namespace shellgraph {
namespace {

void refuse_during_capture() {
  if (must_spare_capture()) throw Unsolvable{"the program is capturing a CUDA graph"};
}

}  // namespace

bool must_spare_capture() { return has_cuda_context() && application_is_capturing(); }

void GatheredSolver::summarize() {
  const DirectSolver &done = *solver();
  summary_ = {done.factors().entries, done.factors().negative_pivots().value_or(-1), done.factorizations()};
}

// If recorded solves have formed one team of all ranks, they hand their values over side by side, which is much faster.
bool GatheredSolver::factor_again(MPI_Comm comm, GatheredRows &rows, const Options &options) {
  const TeamPtr team = existing_team(comm, options.backend.value_or(Backend::graph), options);
  const bool has_team =
      !on_any_rank(comm, !team || !team->is_shared() || team->roster().owner_count() > 1 ||
                             (solver() && (solver()->device() != team->device() || must_spare_capture())));
  const Scalar *values = has_team ? nullptr : rows.gather_values(values_);
  if (has_team) {
    team->together([&] {
      team->upload(team->shares_of(rows.own().entries()), solver() ? solver()->new_values() : nullptr,
                   rows.own().host_values());
    });
  }
  const auto refactor = [&] {
    refuse_during_capture();
    has_team ? solver()->factor() : solver()->factor(values);
    summarize();
  };
  return on_first_rank(comm, Waiting::busy, refactor).empty();
}

std::string GatheredSolver::factor(Mat A, const DirectSettings &settings) {
  MPI_Comm comm = comm_of(A);
  GatheredRows rows(A);
  const std::uint64_t own_pattern = Hash().add(rows.own_pattern_hash()).add(settings.kind).value();
  const bool is_new = on_any_rank(comm, std::exchange(own_pattern_, std::nullopt) != own_pattern);
  // The ordering depends on which diagonal entries are zero, so after a failure a new one is tried.
  if (is_new || !factor_again(comm, rows, settings.options)) {
    if (!is_new) discard();
    const Scalar *values = rows.gather_values(values_);
    const CsrPattern pattern = rows.gather_pattern();
    const cpu_set_t cores = cores_near_first_rank(comm);
    std::string cause = on_first_rank(comm, Waiting::asleep, [&] {
      refuse_during_capture();
      analysed_.emplace(settings, static_cast<Index>(row_layout(A)->N), pattern, values, cores);
      summarize();
    });
    if (!cause.empty()) return cause;
  }
  SG_MPI(MPI_Bcast(&summary_, sizeof(summary_), MPI_BYTE, 0, comm));
  own_pattern_ = own_pattern;
  return "";
}

std::string GatheredSolver::solve(Columns<const Scalar> b, Columns<Scalar> x, int columns) {
  MPI_Comm comm = b.layout->comm;
  const bool is_in_place = b.layout->size == 1 && columns == 1;
  const std::size_t size = solver() && !is_in_place ? b.layout->N : 0;
  together(comm, [&] { vector_.resize(size * columns); });
  for (int k = 0; k < columns && !is_in_place; ++k)
    gather_vector(b.layout, b.first + k * b.stride, vector_.data() + k * size);
  std::string cause = on_first_rank(comm, Waiting::busy, [&] {
    if (!solver()->solve(is_in_place ? b.first : vector_.data(), is_in_place ? x.first : vector_.data(), columns))
      throw Unsolvable{"a solution was not accurate"};
  });
  for (int k = 0; k < columns && !is_in_place && cause.empty(); ++k)
    scatter_vector(x.layout, vector_.data() + k * size, x.first + k * x.stride);
  return cause;
}

void GatheredSolver::discard() {
  if (analysed_) analysed_->discard();
  analysed_.reset();
  own_pattern_.reset();
  values_ = std::vector<Scalar>();
}

}  // namespace shellgraph
