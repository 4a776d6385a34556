#include "petsc/solve/column_solves.hpp"

#include "comm/together.hpp"
#include "petsc/base/hooks.hpp"
#include "petsc/base/report.hpp"
#include "petsc/direct/reader.hpp"
#include "petsc/ksp/inner_results.hpp"
#include "petsc/solve/ksp_solve.hpp"
#include "petsc/streams/dense_arrays.hpp"
#include "petsc/streams/device_vectors.hpp"
#include "runtime/scoped.hpp"

namespace shellgraph {
namespace {

// Whether nothing shows where one column's solve ends and the next one's begins.
bool hides_single_solves(KSP ksp) {
  return !is_observed(ksp) && !has_steps_around_method(ksp) && !uses_explicit_transpose(ksp) &&
         !get(fields_of(ksp).is_transposed ? MatGetNullSpace : MatGetTransposeNullSpace, matrix_of(pc_of(ksp)));
}

// PETSc raises the error once we return, from the KSP's reason.
bool must_stop(KSP ksp) { return fields_of(ksp).reason < 0 && get(KSPGetErrorIfNotConverged, ksp); }

void solve_one_column(KSP ksp, Mat B, Mat X, PetscInt column) {
  Vec b = nullptr, x = nullptr;
  SG_PETSC(MatDenseGetColumnVecRead(B, column, &b));
  SG_PETSC(MatDenseGetColumnVec(X, column, &x));
  SG_PETSC((fields_of(ksp).is_transposed ? KSPSolveTranspose : KSPSolve)(ksp, b, x));
  SG_PETSC(MatDenseRestoreColumnVec(X, column, &x));
  SG_PETSC(MatDenseRestoreColumnVecRead(B, column, &b));
}

// A dense matrix's columns in the device's memory: in place, or else some at a time in a copy.
class DeviceColumns {
 public:
  DeviceColumns(const DevicePtr &device, Mat D, int most_at_a_time)
      : device_(*device),
        matrix_(D),
        rows_(row_layout(D)->n),
        is_on_gpu_(is_dense_on_gpu(device_, D)),
        copy_(device, device_.is_gpu() && !is_on_gpu_ ? rows_ * most_at_a_time : 0) {}

  std::size_t stride() const { return copy_.size() > 0 ? rows_ : stride_of(matrix_); }

  const Scalar *to_read(PetscInt first, int count) const {
    const Scalar *columns = dense_array_to_read(matrix_, is_on_gpu_) + first * stride_of(matrix_);
    if (copy_.size() == 0) return columns;
    for (int k = 0; k < count; ++k)
      device_.upload(copy_.data() + k * rows_, columns + k * stride_of(matrix_), rows_ * sizeof(Scalar));
    log_upload(device_, count * rows_);
    return copy_.data();
  }

  Scalar *to_write(PetscInt first, int count, bool keeps_values) const {
    if (keeps_values) to_read(first, count);
    return copy_.size() > 0 ? copy_.data() : dense_array_to_write(matrix_, is_on_gpu_, true) + first * stride();
  }

  void write_back(PetscInt first, int count) const {
    if (copy_.size() == 0) return;
    Scalar *columns = dense_array_to_write(matrix_, false, true) + first * stride_of(matrix_);
    for (int k = 0; k < count; ++k)
      device_.copy(columns + k * stride_of(matrix_), copy_.data() + k * rows_, rows_ * sizeof(Scalar));
    log_download(device_, count * rows_);
  }

 private:
  Device &device_;
  Mat matrix_;
  std::size_t rows_;
  bool is_on_gpu_;
  Buffer<Scalar> copy_;
};

// Solves for the columns from `first` on, and moves that past those that are done.
void solve_in_batches(KSP ksp, RecordedSolve &recorded, Mat B, Mat X, PetscInt &first) {
  const PetscInt end = column_layout(B)->N;
  const Stopwatch watch(SolverLog::recording, &log_of(ksp));
  BatchSolver *batch = recorded.batch_for(end - first);
  if (!batch) return;
  const Stopwatch solving(SolverLog::recorded_solves);
  const Phase phase(Phase::replay, object(ksp));
  const DeviceColumns b(recorded.shared_device(), B, batch->size()), x(recorded.shared_device(), X, batch->size());
  while (first < end && !must_stop(ksp)) {
    const auto count = static_cast<int>(std::min<PetscInt>(batch->size(), end - first));
    Settings settings = recorded.settings();
    settings.b = b.to_read(first, count);
    settings.x = x.to_write(first, count, !settings.guess_is_zero);
    follow_application(recorded.device().stream());
    const std::vector<Progress> results = batch->solve(settings, b.stride(), x.stride(), count);
    x.write_back(first, count);
    ++counters().launches;
    counters().solves += count;
    watch.log()->recorded += count;
    first += count;
    for (const Progress &result : results) {
      recorded.deliver_to_inner_solvers(result);
      if (!must_stop(ksp)) deliver_result(ksp, result);
      fields_of(ksp).total_iterations += result.iterations;
      log_flops(recorded.device(), recorded.flops_an_iteration() * result.iterations);
    }
  }
}

// Solves for one column as KSPSolve() does, with all its choices, checks and fallbacks. If that is recorded and
// `may_batch` is set, the other columns follow in batches. Moves `column` past those that are done.
void solve_from(KSP ksp, Mat B, Mat X, PetscInt &column, bool &may_batch) {
  solve_one_column(ksp, B, X, column++);
  const auto &takeover = attached<Takeover>(ksp);
  try {
    if (takeover.was_recorded && std::exchange(may_batch, false) && !must_stop(ksp))
      solve_in_batches(ksp, *takeover.recorded, B, X, column);
  } catch (const Error &error) {
    if (error.kind() != Error::Kind::memory) throw;
    note_cause("single columns", describe(ksp) + ": " + error.what());
  }
}

PetscErrorCode solve_columns(KSP ksp, Mat B, Mat X) {
  return SG_BOUNDARY([&] {
    bool may_batch = hides_single_solves(ksp);
    for (PetscInt column = 0; column < column_layout(B)->N;) {
      solve_from(ksp, B, X, column, may_batch);
      if (must_stop(ksp)) return;
    }
  });
}

// Programs read from the log whether a block was applied column by column, so the plugin's own checks stay out of it.
class UnloggedApplications {
 public:
  UnloggedApplications() : event_(get(PetscLogEventGetId, "PCApply")) {
    if (event_ >= 0) SG_PETSC(PetscLogEventDeactivatePush(event_));
  }
  UnloggedApplications(const UnloggedApplications &) = delete;
  UnloggedApplications &operator=(const UnloggedApplications &) = delete;
  ~UnloggedApplications() {
    if (event_ >= 0) (void)PetscLogEventDeactivatePop(event_);
  }

 private:
  PetscLogEvent event_;
};

// PETSc's preonly applies the preconditioner to all columns at once. That is faster than single solves in PETSc, so it
// is used unless the first column is recorded.
PetscErrorCode apply_to_columns(KSP ksp, Mat B, Mat X) {
  return SG_BOUNDARY([&] {
    const auto &takeover = attached<Takeover>(ksp);
    const auto leave_to_petsc = [&] { SG_PETSC(original(ksp, apply_to_columns)(ksp, B, X)); };
    if (!is_asked_for(ksp)) return leave_to_petsc();
    // A shell may have code for a block only.
    const bool is_shell = has_type(pc_of(ksp), {PCSHELL, PCPYTHON});
    if (on_any_rank(comm_of(ksp), is_shell || !hides_single_solves(ksp))) {
      const std::string cause = describe(ksp) + ": a block solve with a shell, a view or a null space is not recorded";
      count_stock_solve(ksp, Options::of_solver(ksp), cause);
      log_of(ksp).has_answer_without_tolerance = true;
      return leave_to_petsc();
    }
    const Scoped uncounted(fields_of(ksp).total_iterations, fields_of(ksp).total_iterations);  // As in PETSc.
    const UnloggedApplications as_in_stock;
    bool may_batch = true;
    for (PetscInt column = 0; column < column_layout(B)->N;) {
      solve_from(ksp, B, X, column, may_batch);
      // Our direct solver takes many columns at once too.
      if ((!takeover.was_recorded || has_direct_solver(pc_of(ksp))) && column_layout(B)->N > 1) return leave_to_petsc();
      if (must_stop(ksp)) return;
    }
  });
}

}  // namespace

void choose_column_solves(KSP ksp) {
  auto &slot = functions_of(ksp).matsolve;
  if (has_type(ksp, {KSPPREONLY, KSPNONE})) return install_hook(ksp, slot, apply_to_columns);
  if (slot && slot != solve_columns) return;  // The method has its own.
  const bool has_matrices = pc_of(ksp) && matrix_of(pc_of(ksp)) && preconditioning_matrix_of(pc_of(ksp));
  const bool is_ours = has_matrices && ranks_of(comm_of(ksp)) == 1 && is_asked_for(ksp) && hides_single_solves(ksp);
  is_ours ? install_hook(ksp, slot, solve_columns) : restore_original(ksp, slot, solve_columns);
}

}  // namespace shellgraph
