#include "petsc/solve/operator_check.hpp"

#include "petsc/base/report.hpp"
#include "petsc/internals/preconditioners.hpp"
#include "petsc/reading/aij.hpp"
#include "petsc/setup/chebyshev_setup.hpp"

namespace shellgraph {
namespace {

constexpr double tolerated_delay = 0.02;
// So that one product that the system has interrupted does not switch the check off.
constexpr double most_unchecked_solves = 128;

// Multigrid's own Richardson iteration applies its finest level's matrix, which need not be the solver's.
bool may_apply_other_matrix(KSP ksp) {
  PC pc = pc_of(ksp);
  return has_type(ksp, {KSPRICHARDSON}) && has_own_richardson(pc) && is_multigrid(pc) &&
         multigrid_structure_of(pc).levels.back().matrix != matrix_of(pc);
}

// PETSc's own transposed product takes the wrong entries for the rows of a last slice that is not full.
bool has_faulty_transpose(KSP ksp) {
  return fields_of(ksp).is_transposed && has_type(matrix_of(pc_of(ksp)), {MATSEQSELL, MATMPISELL});
}

}  // namespace

void OperatorCheck::begin() {
  if (!mismatch_.empty()) throw NotRecordable{mismatch_};
  subject_.reset();
  is_deferred_ = false;
  start_ = MPI_Wtime();
}

void OperatorCheck::note_subject(Reading &reading, const OperatorPtr &op, const std::vector<Bypass> &bypasses) {
  // Chebyshev's estimate is a part of a set-up, and the solve that follows checks the result.
  if (reading.callers_capture() || is_eigenvalue_estimate(ksp_) || may_apply_other_matrix(ksp_) ||
      has_faulty_transpose(ksp_))
    return;
  Mat A = matrix_of(pc_of(ksp_));
  const SolveFields fields = fields_of(ksp_);
  const bool may_call_back = !reading.may_reuse() && !is_aij(A) && !is_baij(A) && !is_sbaij(A);
  const bool calls_back = !reading.agree_on(callbacks_, may_call_back ? "yes" : "").empty();
  const bool is_on_host = !calls_back && !makes_cuda_vectors(A) && !is_cuda(fields.x) && !is_cuda(fields.b);
  const std::uint64_t identity =
      Hash().add(id_of(A)).add(fields.is_transposed).add(is_on_host).add(reading.ranks()).value();
  const PetscObjectState state = state_of(object(A));
  const bool is_asynchronous = reading.async_stream() != nullptr;
  const bool is_new = !probe_ || probed_.lock() != op || probed_identity_ != identity;
  const bool has_new_state = !is_on_host && !is_asynchronous && state != compared_state_;
  subject_ = {reading.team(),
              op,
              A,
              bypasses,
              identity,
              state,
              is_on_host,
              reading.any_rank(is_new),
              reading.any_rank(has_new_state),
              is_asynchronous};
}

// A comparison waits for the device, which an asynchronous solve may do only while it is being recorded.
bool OperatorCheck::is_due(bool has_new_program) const {
  if (subject_->is_asynchronous) return has_new_program;
  if (subject_->is_on_host) return solves_ >= next_product_;
  return solves_ >= next_comparison_ || subject_->has_new_state;
}

// The solve itself may still have all that it needs, so it goes on, and the next one starts the check afresh.
void OperatorCheck::unless_short_of_memory(const std::function<void()> &code) {
  try {
    together(subject_->team->all(), code);
  } catch (const AgreedShortage &) {
    probe_.reset();
  } catch (...) {
    probe_.reset();
    throw;
  }
}

void OperatorCheck::before_solve(bool has_host_steps, bool has_new_program) {
  if (!subject_) return;
  if (subject_->is_new) {
    probe_.reset();
    solves_ = next_comparison_ = next_product_ = 0;
  }
  ++solves_;
  if (!is_due(has_new_program)) return;
  if (!probe_) {
    probed_ = subject_->op;
    probed_identity_ = subject_->identity;
    unless_short_of_memory([&] {
      const SolveFields fields = fields_of(ksp_);
      probe_.emplace(subject_->team, *probed_.lock(), subject_->matrix, fields.is_transposed, fields.x, fields.b);
    });
    if (!probe_) return;
  }
  is_deferred_ = subject_->is_on_host && !has_host_steps;
  if (is_deferred_) return;
  together(subject_->team->all(), [&] { multiply(); });
  subject_->is_on_host ? conclude(seconds_of_last_solve_) : compare();
  if (!mismatch_.empty()) throw NotRecordable{mismatch_};
}

void OperatorCheck::multiply() {
  const double start = MPI_Wtime();
  with_bypasses_in_petsc(subject_->bypasses, [&] { probe_->multiply(); });
  if (subject_->is_on_host) checksum_ = probe_->checksum_of_product();
  delay_ = MPI_Wtime() - start;
}

// Other ranks may wait in MatMult() for this one, so it cannot multiply after a launch that waits for them.
void OperatorCheck::around_launch(bool launch_returns_at_once, const std::function<void()> &launch) {
  if (is_deferred_ && !launch_returns_at_once) multiply();
  launch();
  if (!is_deferred_ || !launch_returns_at_once) return;
  multiply();
  if (!is_idle(subject_->team->device()->stream())) delay_ = 0;
}

void OperatorCheck::after_solve() {
  seconds_of_last_solve_ = MPI_Wtime() - start_;
  if (!std::exchange(is_deferred_, false)) return;
  conclude(seconds_of_last_solve_);
  if (mismatch_.empty()) return;
  restart_history_if_wanted(ksp_);
  --counters().solves;
  throw NotRecordable{mismatch_};
}

// Most of the time nothing has changed and nothing was delayed, which takes the ranks one reduction to find.
void OperatorCheck::conclude(double seconds_of_solve) {
  MPI_Comm comm = subject_->team->all();
  const double allowed = subject_->team->device()->is_gpu() ? tolerated_delay * seconds_of_solve : INFINITY;
  const int unchecked = static_cast<int>(std::min(allowed > 0 ? delay_ / allowed : 0, most_unchecked_solves));
  const bool needs_comparison = checksum_ != compared_checksum_ || solves_ >= next_comparison_;
  if (!on_any_rank(comm, needs_comparison || unchecked > 0)) return;
  next_product_ = solves_ + 1 + largest_on_any_rank(comm, unchecked);
  if (on_any_rank(comm, needs_comparison)) compare();
}

void OperatorCheck::compare() {
  bool agrees = true;
  unless_short_of_memory(
      [&] { with_bypasses_in_petsc(subject_->bypasses, [&] { agrees = probe_->operator_agrees(); }); });
  compared_state_ = subject_->state;
  compared_checksum_ = checksum_;
  if (solves_ >= next_comparison_) next_comparison_ = 2 * solves_;
  if (agrees) return;
  probe_.reset();
  mismatch_ = describe(subject_->matrix) + ": the recorded product differs from MatMult()";
  notice(comm_of(ksp_), mismatch_ + ", so " + describe(ksp_) + " leaves its solves to PETSc");
}

}  // namespace shellgraph
