#include "petsc/solve/recorded_solve.hpp"

#include <array>
#include <cstdio>

#include "operators/diagonal.hpp"
#include "petsc/base/held_output.hpp"
#include "petsc/base/report.hpp"
#include "petsc/direct/reader.hpp"
#include "petsc/ksp/inner_results.hpp"
#include "petsc/ksp/inner_solve.hpp"
#include "petsc/reading/graph_updates.hpp"
#include "petsc/reading/nodes.hpp"
#include "petsc/reading/pc_setup.hpp"
#include "petsc/solve/capture_guard.hpp"
#include "petsc/streams/callers_graph.hpp"
#include "petsc/streams/device_vectors.hpp"
#include "petsc/streams/team_vectors.hpp"
#include "runtime/scoped.hpp"
#include "solvers/shared_reports.hpp"

namespace shellgraph {
namespace {

constexpr PetscInt64 most_reports = 1 << 22;
// With inner solvers that report. When it is full, the rest of that solve goes step by step.
constexpr PetscInt64 shared_reports = (1 << 14) + SharedReports::reserve;

// Gives the solution vector the values at `source`. On the host, it gets them only if somebody reads it.
void show_in(Vec x, const Team &team, const Scalar *source, std::optional<DeferredValues> &deferred) {
  deferred.reset();
  if (!DeferredValues::can_defer(x)) return copy_to_vec_alone(team, source, x);
  deferred.emplace(x, [&team, source, shares = shares_in(team, get(VecGetLayout, x))](Scalar *array) {
    team.download_alone(shares, array, source);
    log_download(*team.device(), shares.own());
  });
}

}  // namespace

void RecordedSolve::prepare(const Reading::Context &context, const KspSettings &read, bool may_use_stream) {
  check_.begin();
  const Timing last = std::exchange(timing_, {MPI_Wtime()});
  may_use_stream_ = may_use_stream;
  is_preonly_ = read.structure.method == &methods::preonly;
  keeps_history_ = read.keeps_history;
  // A new set-up may have replaced the inner solvers. Letting the old ones go puts their operators in the cache.
  inner_results_ = InnerResults();
  own_multigrids_.clear();
  const auto pass = [&](Reading &reading) { read_and_record(reading, read, last); };
  Reading::on_all_ranks(comm_of(ksp_), context, std::cref(pass));
  note_backend(backend());
  note_teams(team_->roster().ranks(), team_->roster().owner_count());
  check_.before_solve(host_steps_ > 0, has_new_program());
}

// Everything that may fail on one rank alone is done here, so that the ranks need to agree only once.
void RecordedSolve::read_and_record(Reading &reading, KspSettings read, const Timing &last) {
  PC pc = pc_of(ksp_);
  outline_->truncate(0);
  const Outline::Branch root(reading.outline = outline_.get(), ksp_);
  reading.refuse_if(fields_of(ksp_).reason == KSP_DIVERGED_PC_FAILED, pc, "its set-up failed");
  set_up_preconditioner(reading, pc);
  Structure &structure = read.structure;
  overlaps_other_work_ |= needs_room_for_other_work(reading);
  structure.residency = overlaps_other_work_ ? Residency::without_grids : Residency::all;
  if (!reading.options().allows_resident_kernels) structure.residency = Residency::none;
  if (structure.method == &methods::lsqr) refuse_setting_if(fields_of(ksp_).is_transposed, ksp_, "a transposed solve");
  reading.refuse_if(is_too_large_for_teams(*reading.team(), row_layout(matrix_of(pc))), ksp_,
                    "a team's rows are past the kernels' 32-bit indices");
  reading.together([&] { make_room(reading.team(), structure); });
  services_.get(reading, Hash(), [&] { return make_services(); });
  defers_monitors_ = reading.options().defers_monitors && needs_of_monitors(ksp_) == ObserverNeeds::more;
  const ObserverNeeds needs = agree_on_needs(reading, monitors_, needs_of_monitors(ksp_, defers_monitors_));
  if (is_preonly_ && needs != ObserverNeeds::nothing) structure.norm = Norm::unpreconditioned;
  checks_on_host_ = structure.checks_on_host = agree_on_host_check(reading, structure.checks_on_host);
  checks_on_host_ ? team_->start_download_server() : measure_for(needs, structure);

  SolveOperators operators;
  listeners_.assign(1, {ksp_, keeps_history_});
  reading.listeners = &listeners_;
  updates_ = reading.callers_capture() ? std::make_shared<GraphUpdates>(reading.device()) : nullptr;
  reading.updates = updates_.get();
  reading.has_null_space = has_null_space(ksp_);
  reading.read_whole_tree([&] { operators = read_operators(reading, read); });
  reading.together([&] {
    make_room_for_reports(reading, structure);
    estimates_.prepare(ksp_, team_, structure, read.settings);
  });
  require(!reading.repeats_callback, Error::Kind::state,
          "A callback adds nodes that a loop in the caller's graph cannot hold; give cuBLAS a workspace");

  solver_.get(reading, Hash().add(structure.hash()).add(operators.hash()), [&] {
    const Phase phase(Phase::record, object(ksp_));
    const auto check = [this](const Progress &progress, const Iterate &iterate) {
      services_.kept->check_on_host(progress, iterate);
      return has_stopped_;
    };
    std::shared_ptr<Solver> solver;
    team_->among_owners([&] {
      solver = std::make_shared<Solver>(team_->owners(), structure, operators, check);
      solver->recorder().after_callback = guard_against_host_steps(reading.replayed());
      if (!reading.callers_capture()) solver->prepare();
    });
    return solver;
  });
  if (solver_.is_new) batch_.reset();
  solver_.kept->empty_reports = [this] { clear_reports(); };
  if (solver_.was_made) ++counters().records;
  choose_replay(reading, last);
  solver_.kept->prefer_stream(uses_stream());
  settings_ = read.settings;
  description = describe_program(reading.host_steps());
  host_steps_ = reading.host_steps().size();
  inner_results_ = InnerResults(reading.take_inner_solvers());
  has_own_multigrid_ = reading.has_own_multigrid();
  own_multigrids_ = reading.take_own_multigrids();
  if (reading.callers_capture()) return;
  reading.together([&] {
    const auto graph = latest_graph_.lock();
    if (graph && solver_.kept.get() == solver_of_latest_graph_) graph->accept_present_values();
    const Executor::Change change = solver_.kept->prepare();
    timing_.is_one_unchanged_graph &= change == Executor::Change::none && solver_.kept->fits_in_graph();
    count(change);
    guard_later_solves(ksp_);
    HeldOutput::make_queue();
    if (prints()) (void)std::fflush(stdout);   // A monitor would do that while other ranks wait for this one.
    if (!team_->is_shared()) stage_vectors();  // A team needs all its members for that, so it waits for the solve.
  });
}

std::shared_ptr<RecordedSolve::Services> RecordedSolve::make_services() {
  auto services = std::make_shared<Services>();
  services->take_reports = team_->service(
      Team::Reach::team, std::function([this](const Report *first, int count) { take_reports(first, count); }));
  services->check_on_host =
      team_->service(Team::Reach::all_ranks,
                     std::function([this](Progress progress, Iterate iterate) { check_on_host(progress, iterate); }));
  return services;
}

// A solve on a stream of the caller's is meant to overlap others. A program that already leaves them room is kept.
bool RecordedSolve::needs_room_for_other_work(const Reading &reading) const {
  StreamView stream = reading.async_stream();
  return stream && stream != reading.device()->stream() && reading.ranks()->size() == 1 &&
         (!solver_.kept || solver_.kept->recorder().has_resident_grid);
}

void RecordedSolve::make_room(const TeamPtr &team, const Structure &structure) {
  const SolveFields fields = fields_of(ksp_);
  Mat A = matrix_of(pc_of(ksp_));
  const Index size = local_size(fields.x);
  const bool is_square = row_layout(A)->n == size && row_layout(preconditioning_matrix_of(pc_of(ksp_)))->n == size;
  require(local_size(fields.b) == row_layout(A)->n && column_layout(A)->n == size &&
              (is_square || structure.method == &methods::lsqr),
          Error::Kind::argument, "The local sizes of the matrices, the right-hand side and the solution differ");
  if (std::exchange(team_, team) != team) {
    own_reports_.reset();
    staged_b_ = {};
    staged_x_ = {};
    reports_.reset();
    outcomes_.reset();
  }
  if (!outcomes_) outcomes_ = std::make_shared<Buffer<Outcomes>>(team_->device(), 2, Memory::mapped);
  for (auto [v, staged] : {std::pair(fields.b, &staged_b_), std::pair(fields.x, &staged_x_)}) {
    const std::size_t needed = is_on_gpu(device(), v) ? 0 : held_size(*team_, v);
    if (staged->size() != needed) *staged = Buffer<Scalar>(team_->device(), needed);
  }
}

// Monitors may differ from rank to rank.
bool RecordedSolve::agree_on_host_check(Reading &reading, bool is_needed) {
  is_needed |= reports_needed() > most_reports;
  const bool has_own_monitor = needs_of_monitors(ksp_, defers_monitors_) == ObserverNeeds::more;
  could_defer_monitors_ = has_own_monitor && !is_needed;
  is_needed |= has_own_monitor;
  const std::string &cause = reading.agree_on(
      host_check_,
      is_needed ? describe(ksp_) + ": a monitor or convergence test needs the host; -ksp_monitor does not" : "");
  if (!cause.empty()) reading.note_host_step(cause, object(ksp_));
  return !cause.empty();
}

SolveOperators RecordedSolve::read_operators(Reading &reading, KspSettings &read) {
  if (read.read_operators)
    return check_.follow(reading, [&] { return read.read_operators(reading, ksp_, read.settings); });
  PC pc = pc_of(ksp_);
  const bool transposed = fields_of(ksp_).is_transposed;
  Vec model = fields_of(ksp_).x;
  // A program that is nothing but one host step would gain nothing.
  OperatorPtr preconditioner = is_preonly_ ? read_preconditioner_or_refuse(reading, pc, transposed)
                                           : read_preconditioner(reading, pc, transposed, model);
  preconditioner = with_null_space_removed(reading, ksp_, transposed, preconditioner);
  const bool uses_matrix = !is_preonly_ || read.structure.norm != Norm::none;
  if (!uses_matrix) return {kept_or_made<DiagonalOperator>(reading, ksp_, 0, preconditioner->rows()), preconditioner};
  require_usable(reading, matrix_of(pc));
  return check_.follow(reading, [&] {
    return SolveOperators{read_matrix(reading, matrix_of(pc), transposed, model), preconditioner};
  });
}

// The ranks compare the last solve's times only now, since a failure may have kept some from its end.
void RecordedSolve::choose_replay(Reading &reading, const Timing &last) {
  if (solver_.is_new) {
    replay_ = {};
  } else if (may_use_stream_ && reading.any_rank(replay_.learns_from(last.is_one_unchanged_graph))) {
    double seconds_and_is_cut[] = {last.seconds_an_iteration, last.is_one_unchanged_graph ? 0.0 : 1.0};
    keep_largest(team_->all(), seconds_and_is_cut, 2);
    if (std::isfinite(seconds_and_is_cut[0])) replay_.note_solve(seconds_and_is_cut[1] == 0, seconds_and_is_cut[0]);
  }
}

PetscInt64 RecordedSolve::reports_needed() const {
  // GMRES may report twice at a restart, and TFQMR does so in each iteration.
  const PetscInt64 all = is_preonly_ ? 2 : 2 * std::min<PetscInt64>(Tolerances(ksp_).most_iterations, most_reports) + 2;
  return has_monitors(ksp_) ? all : std::min<PetscInt64>(all, history_capacity_of(ksp_));
}

void RecordedSolve::make_room_for_reports(Reading &reading, const Structure &structure) {
  if (team_->any_sharer(own_reports_ != reports_needed())) {
    const int own = static_cast<int>(std::min(reports_needed(), most_reports));
    most_reports_needed_ = team_->is_shared() ? largest_on_any_rank(reading.comm(), own) : own;
    own_reports_ = reports_needed();
  }
  const int with_each_norm = (structure.reports_true_norm ? 1 : 0) + (structure.method == &methods::lsqr ? 2 : 0);
  const PetscInt64 own =
      checks_on_host_ ? 0 : (1 + with_each_norm) * most_reports_needed_ + (structure.reports_true_norm ? 1 : 0);
  const auto needed = static_cast<std::size_t>(!team_->is_owner() ? 0 : listeners_.size() > 1 ? shared_reports : own);
  if (needed == 0) reports_.reset();
  if (needed > (reports_ ? reports_->size() : 0))
    reports_ = std::make_shared<Buffer<Report>>(team_->device(), needed, Memory::mapped);
}

void RecordedSolve::stage_vectors() {
  const SolveFields fields = fields_of(ksp_);
  if (!is_on_gpu(device(), fields.b)) copy_from_vec(*team_, fields.b, staged_b_.data());
  if (!is_on_gpu(device(), fields.x) && !settings_.guess_is_zero) copy_from_vec(*team_, fields.x, staged_x_.data());
}

void RecordedSolve::solve() {
  const HeldOutput held(ranks_of(comm_of(ksp_)) > 1);
  const Phase phase(Phase::replay, object(ksp_));
  const SolveFields fields = fields_of(ksp_);
  const Scalar *b = array_to_read(device(), fields.b);
  // A monitor's view of the solution is written to the caller's x, which the program reads only at its start.
  Scalar *x = array_to_write(device(), fields.x, !settings_.guess_is_zero);
  settings_.outcomes = &blocking_outcomes();
  settings_.b = b ? b : staged_b_.data();
  settings_.x = x ? x : staged_x_.data();
  const PetscInt64 launches_before = counters().launches;
  const auto in_step = [&](const auto &code) { team_->is_shared() ? team_->together(code) : code(); };
  const auto on_other_members = [this] { check_.around_launch(false, [this] { note_launch(); }); };
  if (team_->is_shared()) team_->together([&] { stage_vectors(); });
  try {
    team_->lead([this] { replay_on_owner(); }, on_other_members);
  } catch (const AgreedShortage &shortage) {  // A Krylov basis could not grow.
    if (checks_on_host_ || prints()) throw;
    restart_history_if_wanted(ksp_);
    --counters().solves;
    throw NotRecordable{describe(ksp_) + ": " + shortage.what()};
  }
  check_.after_solve();

  in_step([&] {
    struct {
      Progress result;
      PetscInt64 launches;
    } news{blocking_outcomes().latest, counters().launches - launches_before};
    team_->tell(&news);
    blocking_outcomes().latest = news.result;
    counters().launches = launches_before + news.launches;
    inner_results_.take(*team_);
    estimates_.tell_spectrum(news.result.iterations);
    is_on_gpu(device(), fields.x) ? (void)array_to_write(device(), fields.x, false)
                                  : copy_to_vec(*team_, staged_x_.data(), fields.x);
  });
  finish(blocking_outcomes().latest);
  if (may_use_stream_)
    timing_.seconds_an_iteration = (MPI_Wtime() - timing_.start) / static_cast<double>(fields.iterations + 1);
}

bool RecordedSolve::has_stand_in() const {
  return std::any_of(own_multigrids_.begin(), own_multigrids_.end(), std::mem_fn(&WatchedMultigrid::stands_in));
}

void RecordedSolve::make_tentative(int most_iterations) {
  inner_results_.holds_back_errors = true;
  if (!settings_.tests_norm || settings_.most_iterations <= most_iterations) return;
  settings_.most_iterations = most_iterations;
  settings_.converges_at_limit = false;
}

bool RecordedSolve::go_on_until(PetscReal target) {
  const SolveFields fields = fields_of(ksp_);
  if (checks_on_host_ || fields.iterations >= settings_.most_iterations) return false;
  const PetscInt earlier = fields.iterations;
  const Scoped reason(fields.reason, fields.reason);
  const Scoped reference(fields.reference_norm, fields.reference_norm),
      first_target(fields.target_norm, fields.target_norm);
  const Scoped one_solve(counters().solves, counters().solves);
  const Scoped settings(settings_, settings_);
  settings_.guess_is_zero = false;
  settings_.relative_tolerance = 0;
  settings_.absolute_tolerance = target;
  settings_.most_iterations -= static_cast<int>(earlier);
  solve();
  fields.iterations += earlier;
  return fields.reason > 0;
}

void RecordedSolve::forget_solve() {
  --counters().solves;
  inner_results_.forget_failures();
}

Vec RecordedSolve::spare_vector() {
  Vec b = fields_of(ksp_).b;
  if (!spare_vector_ || type_of(spare_vector_.get()) != type_of(b)) spare_vector_ = duplicate(b);
  return spare_vector_;
}

void RecordedSolve::replay_on_owner() {
  const std::size_t bytes_before = device().bytes_in_use();
  check_.around_launch(backend() == Backend::graph && solver_.kept->recorder().runs_unattended(),
                       [this] { launch(device().stream()); });
  if (prints() && device().is_gpu() && !estimates_.has_spectrum()) {
    Event end;
    end.record(device().stream());
    while (!end.reached()) deliver_reports(-1);
  }
  solver_.kept->finish();
  solver_.note_growth(std::max(device().bytes_in_use(), bytes_before) - bytes_before);
  team_->owners()->check_no_timeout_anywhere();
  if (team_->is_shared()) deliver_reports(blocking_outcomes().latest.reports);  // While the members still listen.
}

Iteration RecordedSolve::iteration() const {
  return {flops_an_iteration() / flops_an_entry, static_cast<double>(outline_->size()),
          static_cast<double>(host_steps_), solver_.kept->recorder().longest_sweep_seconds};
}

// Recording a member takes about as long as a small solve, so each gets at least two columns.
BatchSolver *RecordedSolve::batch_for(PetscInt columns) {
  constexpr double most_members = 32, most_bytes = 0x1p30, vectors_without_basis = 10;
  const Solver &model = *solver_.kept;
  if (team_->roster().ranks() > 1 || listeners_.size() > 1 || has_stand_in() || !model.recorder().can_join_batch())
    return nullptr;
  const double vectors = vectors_without_basis + 2 * model.structure().restart;
  const double fitting = std::floor(most_bytes / (vectors * (model.operators().matrix->rows() + 1) * sizeof(Scalar)));
  const auto count = static_cast<double>(columns);
  const double passes = std::max(std::ceil(count / std::clamp(fitting, 1.0, most_members)), 2.0);
  const auto size = static_cast<int>(std::ceil(count / passes));
  if (size < 2) return nullptr;
  if (batch_ && batch_->size() == size) return batch_.get();
  const Phase phase(Phase::record, object(ksp_));
  batch_.reset();
  batch_ = std::make_unique<BatchSolver>(team_->owners(), model, size);
  ++counters().records;
  return batch_.get();
}

bool RecordedSolve::can_run_unattended() const {
  return device().is_gpu() && solver_.kept->recorder().runs_unattended() && listeners_.size() == 1 && !has_stand_in() &&
         is_cuda(fields_of(ksp_).b) && is_cuda(fields_of(ksp_).x);
}

void RecordedSolve::start(StreamView stream) {
  const Scalar *b = array_to_read(device(), fields_of(ksp_).b);
  Scalar *x = array_to_write(device(), fields_of(ksp_).x, !settings_.guess_is_zero);
  require(local_size(fields_of(ksp_).x) == 0 || (b && x), Error::Kind::argument, "The vectors are bound to the CPU");
  const std::size_t bytes_before = device().bytes_in_use();
  solver_.kept->recorder().supply_all();
  solver_.note_growth(std::max(device().bytes_in_use(), bytes_before) - bytes_before);
  if (is_capturing(stream)) {
    device().wait();
    keep_with_callers_graph(stream, reports_);
    estimates_.keep_with_callers_graph(stream);
    keep_with_callers_graph(stream, outcomes_);
    graph_keeps_values_ = on_any_rank(team_->all(), updates_->keeps_any());
    solver_of_latest_graph_ = solver_.kept.get();
    latest_graph_ = updates_;
    updates_->add_to_graph(stream);
    keep_with_callers_graph(stream, std::exchange(updates_, nullptr));
  } else {
    Event().order(device().stream(), stream);
  }
  awaits_plain_solve_ = !is_capturing(stream);
  settings_.outcomes = &unattended_outcomes();
  settings_.b = b;
  settings_.x = x;
  launch(stream);
  if (!is_capturing(stream)) team_->device()->await_replay_on(stream);
}

void RecordedSolve::note_launch() const {
  fields_of(ksp_).iterations = 0;
  ++counters().solves;
}

void RecordedSolve::launch(StreamView stream) {
  settings_.reports = reports_ ? reports_->data() : nullptr;
  settings_.report_capacity = reports_ ? static_cast<int>(reports_->size()) : 0;
  clear_reports();
  if (!is_capturing(stream)) follow_petsc(stream);
  note_launch();
  counters().launches += solver_.kept->start(settings_, stream, [this] { deliver_reports(-1); });
}

void RecordedSolve::report_norm(PetscInt iteration, PetscReal norm) const {
  if (keeps_history_) add_to_history(ksp_, norm);
  SG_PETSC(KSPMonitor(ksp_, iteration, norm));
}

// Passes the first `count` reported norms to the monitors. A negative count means all that have arrived so far.
void RecordedSolve::deliver_reports(int count) {
  // The application's monitor may block or call MPI while other ranks' kernels wait. A shared list must be emptied.
  if (count < 0 && defers_monitors_ && listeners_.size() == 1) return;
  const int first = delivered_, limit = std::min(count < 0 ? INT_MAX : count, settings_.report_capacity);
  while (delivered_ < limit &&
         __atomic_load_n(&settings_.reports[delivered_].kind, __ATOMIC_ACQUIRE) != Report::unwritten)
    ++delivered_;
  if (delivered_ > first) services_.kept->take_reports(settings_.reports + first, delivered_ - first);
}

void RecordedSolve::take_reports(const Report *first, int count) {
  std::array<Report, 256> batch{};
  std::exception_ptr failure;  // A rank whose monitor has failed must still receive the rest.
  team_->tell(&count);
  estimates_.tell_spectrum(settings_.most_iterations);
  for (int done = 0; done < count; done += static_cast<int>(batch.size())) {
    const std::size_t size = std::min<std::size_t>(count - done, batch.size());
    if (first) std::copy_n(first + done, size, batch.begin());
    team_->tell(batch.data(), size);
    const auto take_batch = [&] {
      for (std::size_t k = 0; k < size && !failure; ++k) take_report(batch[k]);
    };
    try {
      HeldOutput::without_blocking(std::cref(take_batch));  // A copy could fail while other ranks wait for this one.
    } catch (...) {
      failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

void RecordedSolve::take_report(const Report &report) {
  if (report.kind == Report::method_norm && report.solver == 0 && has_monitors(ksp_)) {
    fields_of(ksp_).iterations = report.iteration;
    estimates_.deliver_spectrum(ksp_, report.iteration, static_cast<Order>(report.detail));
  }
  const Scoped deferred(is_in_deferred_monitor_, defers_monitors_);
  listeners_[report.solver].take(report);
}

// In a solve, the executor has waited, and so all have been delivered.
void RecordedSolve::clear_reports() {
  for (int k = 0; k < settings_.report_capacity && settings_.reports[k].kind != Report::unwritten; ++k)
    settings_.reports[k] = {};
  delivered_ = 0;
}

void RecordedSolve::check_on_host(Progress progress, Iterate iterate) {
  team_->tell(&progress);
  team_->tell(&iterate);
  estimates_.tell_spectrum(progress.checked_iteration);
  const HostStepNote note;
  const Scoped<const Iterate *> showing(iterate_, &iterate);
  std::optional<DeferredValues> deferred;
  show_in(fields_of(ksp_).x, *team_, iterate.stored_solution, deferred);
  fields_of(ksp_).iterations = progress.iterations;
  fields_of(ksp_).norm = progress.norm;
  const int iteration = progress.checked_iteration;
  estimates_.deliver_spectrum(ksp_, iteration, progress.order);
  deliver_method_results(ksp_, progress);
  const bool reports_first = progress.order == Order::report_then_test || progress.order == Order::report_only;
  if (reports_first) report_norm(iteration, progress.norm);
  if (progress.order != Order::report_only) call_convergence_test(ksp_, iteration, progress.norm);
  const bool is_within_cycle = progress.order == Order::test_for_divergence;
  if (is_within_cycle && fields_of(ksp_).reason > 0) fields_of(ksp_).reason = KSP_CONVERGED_ITERATING;
  const bool reports_last = !reports_first && !is_within_cycle;
  const bool stops = fields_of(ksp_).reason != KSP_CONVERGED_ITERATING;
  // GMRES updates the solution vector before it reports its last norm.
  if (reports_last && (stops || iteration == settings_.most_iterations))
    show_in(fields_of(ksp_).x, *team_, iterate.solution, deferred);
  if (reports_last && (stops || progress.order == Order::test_then_report)) report_norm(iteration, progress.norm);
  if (device().is_gpu()) synchronize_gpu();
  has_stopped_ = stops;
}

void RecordedSolve::note_use_of_iterate() {
  require(!is_in_deferred_monitor_, Error::Kind::state,
          "A monitor needs the solution or the residual, so -shellgraph_defer_monitors cannot be used");
  has_used_iterate_ |= iterate_ != nullptr;
}

Vec RecordedSolve::build_solution(Vec into) {
  note_use_of_iterate();
  if (!iterate_ || iterate_->solution == iterate_->stored_solution) {
    if (into) SG_PETSC(VecCopy(fields_of(ksp_).x, into));
    return into ? into : fields_of(ksp_).x;
  }
  if (!into && !built_solution_) built_solution_ = duplicate(fields_of(ksp_).x);
  if (!into) into = built_solution_;
  copy_to_vec_alone(*team_, iterate_->solution, into);
  return into;
}

bool RecordedSolve::build_residual(Vec into) {
  note_use_of_iterate();
  if (!iterate_ || !iterate_->residual) return false;
  copy_to_vec_alone(*team_, *iterate_->residual, into);
  return true;
}

// Only a timeout or a failed solve needs the collective check, so a successful solve makes no MPI call here.
void RecordedSolve::collect() {
  if (!outcomes_) return;
  const Outcomes outcomes = std::exchange(unattended_outcomes(), {});
  const bool has_failed = outcomes.first_failure.reason != Reason::none;
  if (team_->owners()->transport().has_timed_out() || has_failed) team_->owners()->check_no_timeout_anywhere();
  if (outcomes.latest.reason == Reason::none) return;
  restart_history_if_wanted(ksp_);
  Progress result = has_failed ? outcomes.first_failure : outcomes.latest;
  result.reports = outcomes.latest.reports;
  collect_direct_solves(pc_of(ksp_));
  for (const InnerSolver &inner : inner_results_.solvers()) collect_direct_solves(pc_of(inner.ksp));
  inner_results_.take(*team_);
  finish(result);
  fields_of(ksp_).total_iterations += outcomes.latest.iterations;
  if (!std::exchange(awaits_plain_solve_, false) && graph_keeps_values_) require_current_values();
}

void RecordedSolve::require_current_values() {
  const auto graph = latest_graph_.lock();
  std::string cause;
  together(team_->all(), [&] {
    follow_petsc(device().stream());
    if (graph) cause = graph->find_stale();
  });
  cause = first_text(team_->all(), cause);
  if (cause.empty()) return;
  throw Error(Error::Kind::state,
              "A matrix has changed, but the solve in the caller's graph keeps its old values: " + cause +
                  ". Capture the solve again, or for a preconditioner call KSPSetReusePreconditioner()");
}

void RecordedSolve::deliver_result_again() const { deliver_result(ksp_, blocking_outcomes().latest); }

void RecordedSolve::deliver_to_inner_solvers(const Progress &result) { inner_results_.deliver(ksp_, result); }

void RecordedSolve::finish(const Progress &result) {
  deliver_reports(result.reports);
  delivered_ = 0;  // The caller's graph may run the solve again.
  const SolveFields fields = fields_of(ksp_);
  const double own_flops = solver_.kept ? solver_.kept->flops_an_iteration() * result.iterations : 0;
  flops_ = own_flops + inner_results_.deliver(ksp_, result);
  log_flops(device(), flops_);
  deliver_result(ksp_, result);
  estimates_.deliver_all(ksp_, result);
  if (!checks_on_host_ && settings_.tests_norm) {
    fields.reference_norm = result.reference_norm;
    fields.target_norm = result.target_norm;
  }
  // Other methods notice a failed preconditioner when a norm becomes infinite. Preonly has no norm, so it must ask.
  if (is_preonly_) SG_PETSC(PCReduceFailedReason(pc_of(ksp_)));
  const bool has_failed = get(PCGetFailedReason, pc_of(ksp_)) != PC_NOERROR;
  if (is_preonly_ && has_failed) std::tie(fields.reason, fields.iterations) = std::pair(KSP_DIVERGED_PC_FAILED, 0);
  if (fields.reason == KSP_DIVERGED_PC_FAILED || fields.reason == KSP_DIVERGED_NANORINF)
    SG_PETSC(VecFlag(fields.x, has_failed));
}

std::string RecordedSolve::describe_program(const std::vector<Cause> &host_steps) const {
  std::string text = std::string("recorded, backend ") + name_of(backend());
  if (const Roster &roster = team_->roster(); roster.has_teams())
    text += ", " + describe_teams(roster.ranks(), roster.owner_count());
  if (team_->owners()->size() > 1) text += std::string(", transport ") + team_->owners()->transport().name();
  if (host_steps.empty()) text += ", no host step";
  for (const auto &cause : host_steps) text += "; host step: " + cause.message();
  if (solver_.kept->recorder().resident_kernels > 0) text += "; resident kernels";
  if (solver_.kept->recorder().gathered_solves > 0) text += "; small levels gathered";
  return text;
}

}  // namespace shellgraph
