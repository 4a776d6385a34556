#include "petsc/recorded_solve.hpp"

#include <petsc/private/kspimpl.h>
#include <petsc/private/matimpl.h>
#include <petsc/private/pcimpl.h>

#include "petsc/callers_graph.hpp"
#include "petsc/pc_setup.hpp"
#include "petsc/report.hpp"
#include "petsc/vectors.hpp"
#include "runtime/scoped.hpp"

namespace shellgraph {
namespace {

// These print the norm and look at nothing else, so the host can run them while the solve goes on.
bool monitors_need_only_norms(KSP ksp) {
  for (PetscInt k = 0; k < ksp->numbermonitors; ++k) {
    const auto *monitor = reinterpret_cast<const void *>(ksp->monitor[k]);
    if (monitor != reinterpret_cast<const void *>(KSPMonitorResidual)) return false;
    if (!has_type(static_cast<PetscViewerAndFormat *>(ksp->monitorcontext[k])->viewer, {PETSCVIEWERASCII}))
      return false;
  }
  return true;
}

void report_norm(KSP ksp, PetscInt iteration, PetscReal norm) {
  SG_PETSC(KSPLogResidualHistory(ksp, norm));
  SG_PETSC(KSPMonitor(ksp, iteration, norm));
}

}  // namespace

void RecordedSolve::prepare(Reading &reading, KspSettings read, bool may_use_stream) {
  Mat A = ksp_->pc->mat;
  if (on_any_rank(reading.comm(), ksp_->reason == KSP_DIVERGED_PC_FAILED)) {
    throw NotRecordable{describe(ksp_->pc) + ": its set-up failed"};
  }
  set_up_preconditioner(reading.comm(), ksp_->pc);
  together(reading.comm(), [&] {
    const Index size = local_size(ksp_->vec_sol);
    require(local_size(ksp_->vec_rhs) == size && A->rmap->n == size && A->cmap->n == size &&
                ksp_->pc->pmat->rmap->n == size,
            Error::Kind::argument, "The local sizes of the matrices, the right-hand side and the solution differ");
    if (std::exchange(ranks_, reading.ranks) != reading.ranks) {
      staged_b_ = {};
      staged_x_ = {};
      cg_steps_.reset();
      reports_.reset();
      outcomes_.reset();
    }
    if (!outcomes_) outcomes_ = std::make_shared<Buffer<Outcomes>>(ranks_->device(), 2, Memory::mapped);
    // Here, so that too little memory is still a fallback.
    for (auto [v, staged] : {std::pair(ksp_->vec_rhs, &staged_b_), std::pair(ksp_->vec_sol, &staged_x_)}) {
      const std::size_t needed = is_on_gpu(device(), v) ? 0 : size;
      if (staged->size() != needed) *staged = Buffer<Scalar>(ranks_->device(), needed);
    }
  });
  // Monitors may differ from rank to rank.
  read.structure.checks_on_host |= !monitors_need_only_norms(ksp_);
  together(reading.comm(), [&] { make_room_for_reports(read.structure); });
  checks_on_host_ = read.structure.checks_on_host = on_any_rank(reading.comm(), read.structure.checks_on_host);
  if (checks_on_host_)
    reading.note_host_step(describe(ksp_) + ": a monitor or convergence test needs the host; -ksp_monitor does not");

  const bool transposed = ksp_->transpose_solve;
  MatNullSpace space = ksp_->pc_side != PC_LEFT ? nullptr : transposed ? A->transnullsp : A->nullsp;
  OperatorPtr matrix;
  OperatorPtr preconditioner;
  do {
    reading.replayed.clear();
    matrix = read_matrix(reading, A, transposed, ksp_->vec_sol);
    preconditioner = read_preconditioner(reading, ksp_->pc, transposed, space, ksp_->vec_sol);
  } while (refuse_if_interfering(reading.replayed));
  require(!reading.repeats_callback, Error::Kind::state,
          "A callback adds nodes that a loop in the caller's graph cannot hold; give cuBLAS a workspace");

  solver_.get_together(
      reading, Hash().add(read.structure.hash()).add(matrix.get()).add(preconditioner.get()).value(), [&] {
        const Phase phase(Phase::record, object(ksp_));
        auto solver = std::make_shared<Solver>(
            ranks_, read.structure, matrix, preconditioner,
            [this](const Progress &progress, const Iterate &iterate) { return check_on_host(progress, iterate); });
        solver->recorder().after_callback = guard_against_host_steps(reading.replayed);
        if (!reading.callers_capture) solver->prepare();
        return solver;
      });
  if (solver_.is_new) ++counters().records;
  choose_replay(may_use_stream);
  solver_.kept->prefer_stream(uses_stream());
  note_backend(backend());
  if (!reading.callers_capture) {
    together(reading.comm(), [&] {
      const Executor::Change change = solver_.kept->prepare();
      timing_.is_one_unchanged_graph = change == Executor::Change::none && solver_.kept->fits_in_graph();
      count(change);
    });
  }
  settings_ = read.settings;
  host_steps_ = reading.host_steps;
}

// The ranks compare the last solve's times only now, since a failure may have kept some from its end.
void RecordedSolve::choose_replay(bool may_use_stream) {
  may_use_stream_ = may_use_stream;
  if (solver_.is_new) {
    replay_ = {};
  } else if (may_use_stream) {
    const auto [seconds, is_cut] = largest_on_any_rank<2>(
        ranks_->comm(), {timing_.seconds_an_iteration, timing_.is_one_unchanged_graph ? 0.0 : 1.0});
    if (std::isfinite(seconds)) replay_.note_solve(is_cut == 0, seconds);
  }
  timing_ = {MPI_Wtime()};
}

void RecordedSolve::make_room_for_reports(Structure &structure) {
  if (!ksp_->calc_sings) {
    cg_steps_.reset();
  } else if (!cg_steps_ || cg_steps_->size() < static_cast<std::size_t>(ksp_->max_it)) {
    cg_steps_ = std::make_shared<Buffer<CgStep>>(ranks_->device(), ksp_->max_it, Memory::mapped);
  }
  constexpr PetscInt64 most_reports = 1 << 22;
  // GMRES may report twice at a restart.
  PetscInt64 needed = 2 * PetscInt64{std::min<PetscInt>(ksp_->max_it, most_reports)} + 2;
  if (ksp_->numbermonitors == 0) needed = ksp_->res_hist ? std::min<PetscInt64>(needed, ksp_->res_hist_max) : 0;
  structure.checks_on_host |= needed > most_reports;
  if (structure.checks_on_host || needed == 0) {
    reports_.reset();
  } else if (!reports_ || reports_->size() < static_cast<std::size_t>(needed)) {
    reports_ = std::make_shared<Buffer<Report>>(ranks_->device(), needed, Memory::mapped);
  }
}

void RecordedSolve::solve() {
  const Phase phase(Phase::replay, object(ksp_));
  const Scalar *b = array_to_read(device(), ksp_->vec_rhs);
  // A monitor's view of the solution is written to the caller's x, which the program reads only at its start.
  Scalar *x = array_to_write(device(), ksp_->vec_sol, !settings_.guess_is_zero);
  const bool stages_x = !x;
  together(ranks_->comm(), [&] {
    if (!b) copy_from_vec(device(), ksp_->vec_rhs, staged_b_.data());
    if (!x && !settings_.guess_is_zero) copy_from_vec(device(), ksp_->vec_sol, staged_x_.data());
  });
  settings_.outcomes = &blocking_outcomes();
  launch(b ? b : staged_b_.data(), x ? x : staged_x_.data(), device().stream());
  if (ksp_->numbermonitors > 0 && device().is_gpu()) {
    Event end;
    end.record(device().stream());
    while (!end.reached()) deliver_reports(-1);
  }
  device().wait();
  ranks_->check_no_timeout_anywhere();
  stages_x ? copy_to_vec(device(), staged_x_.data(), ksp_->vec_sol)
           : (void)array_to_write(device(), ksp_->vec_sol, false);
  finish(blocking_outcomes().latest);
  if (may_use_stream_)
    timing_.seconds_an_iteration = (MPI_Wtime() - timing_.start) / static_cast<double>(ksp_->its + 1);
}

bool RecordedSolve::can_run_unattended() const {
  return device().is_gpu() && solver_.kept->fits_in_graph() && is_cuda(ksp_->vec_rhs) && is_cuda(ksp_->vec_sol);
}

void RecordedSolve::start(StreamView stream) {
  const Scalar *b = array_to_read(device(), ksp_->vec_rhs);
  Scalar *x = array_to_write(device(), ksp_->vec_sol, !settings_.guess_is_zero);
  require(local_size(ksp_->vec_sol) == 0 || (b && x), Error::Kind::argument, "The vectors are bound to the CPU");
  if (is_capturing(stream)) {
    device().wait();
    keep_with_callers_graph(stream, reports_);
    keep_with_callers_graph(stream, cg_steps_);
    keep_with_callers_graph(stream, outcomes_);
  } else {
    Event().order(device().stream(), stream);
  }
  settings_.outcomes = &unattended_outcomes();
  launch(b, x, stream);
  if (!is_capturing(stream)) Event().order(stream, device().stream());
}

void RecordedSolve::launch(const Scalar *b, Scalar *x, StreamView stream) {
  settings_.b = b;
  settings_.x = x;
  settings_.cg_steps = cg_steps_ ? cg_steps_->data() : nullptr;
  settings_.reports = reports_ ? reports_->data() : nullptr;
  settings_.report_capacity = reports_ ? static_cast<int>(reports_->size()) : 0;
  for (int k = 0; k < settings_.report_capacity && settings_.reports[k].is_written != 0; ++k) settings_.reports[k] = {};
  delivered_ = 0;
  ksp_->its = 0;
  if (!is_capturing(stream)) follow_petsc(stream);
  counters().launches += solver_.kept->start(settings_, stream, [this] { deliver_reports(-1); });
  ++counters().solves;
}

// With a count below zero, those that have arrived.
void RecordedSolve::deliver_reports(int count) {
  for (; delivered_ < std::min(count < 0 ? INT_MAX : count, settings_.report_capacity); ++delivered_) {
    const Report &report = settings_.reports[delivered_];
    if (__atomic_load_n(&report.is_written, __ATOMIC_ACQUIRE) == 0) return;
    ksp_->its = report.iteration;
    ksp_->rnorm = static_cast<PetscReal>(report.norm);
    report_norm(ksp_, report.iteration, ksp_->rnorm);
  }
}

bool RecordedSolve::check_on_host(const Progress &progress, const Iterate &iterate) {
  ++counters().host_steps;
  const Scoped showing(iterate_, &iterate);
  copy_to_vec(device(), iterate.stored_solution, ksp_->vec_sol);
  ksp_->its = progress.iterations;
  ksp_->rnorm = progress.norm;
  if (cg_steps_) store_lanczos_matrix(ksp_, cg_steps_->data());
  const int iteration = progress.checked_iteration;
  const bool reports_first = progress.order == Order::report_then_test || progress.order == Order::report_only;
  if (reports_first) report_norm(ksp_, iteration, progress.norm);
  if (progress.order != Order::report_only)
    SG_PETSC(ksp_->converged(ksp_, iteration, progress.norm, &ksp_->reason, ksp_->cnvP));
  const bool stops = ksp_->reason != KSP_CONVERGED_ITERATING;
  // GMRES updates the solution vector before it reports its last norm.
  if (!reports_first && (stops || iteration == ksp_->max_it)) copy_to_vec(device(), iterate.solution, ksp_->vec_sol);
  if (!reports_first && (stops || progress.order == Order::test_then_report))
    report_norm(ksp_, iteration, progress.norm);
  if (device().is_gpu()) synchronize_gpu();
  return stops;
}

Vec RecordedSolve::build_solution(Vec into) {
  if (!iterate_ || iterate_->solution == iterate_->stored_solution) {
    if (into) SG_PETSC(VecCopy(ksp_->vec_sol, into));
    return into ? into : ksp_->vec_sol;
  }
  if (!into && !built_solution_) built_solution_ = duplicate(ksp_->vec_sol);
  if (!into) into = built_solution_;
  copy_to_vec(device(), iterate_->solution, into);
  return into;
}

bool RecordedSolve::build_residual(Vec into) {
  if (!iterate_ || !iterate_->residual) return false;
  copy_to_vec(device(), *iterate_->residual, into);
  return true;
}

// Only a timeout or a failed solve needs the collective check, so a successful solve makes no MPI call here.
void RecordedSolve::collect() {
  if (!outcomes_) return;
  const Outcomes outcomes = std::exchange(unattended_outcomes(), {});
  const bool has_failed = outcomes.first_failure.reason != Reason::none;
  if (ranks_->timed_out() || has_failed) ranks_->check_no_timeout_anywhere();
  if (outcomes.latest.reason == Reason::none) return;
  if (ksp_->res_hist_reset) ksp_->res_hist_len = 0;
  Progress result = has_failed ? outcomes.first_failure : outcomes.latest;
  result.reports = outcomes.latest.reports;
  finish(result);
  ksp_->totalits += outcomes.latest.iterations;
}

void RecordedSolve::finish(const Progress &result) {
  deliver_reports(result.reports);
  delivered_ = 0;  // The caller's graph may run the solve again.
  ksp_->its = result.iterations;
  ksp_->rnorm = result.norm;
  if (cg_steps_) store_lanczos_matrix(ksp_, cg_steps_->data());
  if (!checks_on_host_ && settings_.tests_norm) {
    ksp_->rnorm0 = result.reference_norm;
    ksp_->ttol = result.target_norm;
  }
  if (result.reason != Reason::from_callback) ksp_->reason = petsc_reason(result.reason);
  if (result.reason == Reason::diverged_not_finite) {
    PCFailedReason failure = PC_NOERROR;
    SG_PETSC(PCReduceFailedReason(ksp_->pc));
    SG_PETSC(PCGetFailedReason(ksp_->pc, &failure));
    SG_PETSC(VecFlag(ksp_->vec_sol, failure));
    if (failure != PC_NOERROR) ksp_->reason = KSP_DIVERGED_PC_FAILED;
  }
  log_flops(device(), solver_.kept ? solver_.kept->flops_an_iteration() * result.iterations : 0);
}

std::string RecordedSolve::description() const {
  std::string text = std::string("recorded, backend ") + name_of(backend());
  if (ranks_->size() > 1) text += ranks_->uses_peer() ? ", transport peer" : ", transport mpi";
  if (host_steps_.empty()) text += ", no host step";
  for (const auto &cause : host_steps_) text += "; host step: " + cause;
  return text;
}

}  // namespace shellgraph
