#include "petsc/solve/ksp_solve.hpp"
#include "petsc/solve/capture_guard.hpp"

#include "petsc/base/hooks.hpp"
#include "petsc/base/process_state.hpp"
#include "petsc/base/report.hpp"
#include "petsc/base/vectors.hpp"
#include "petsc/internals/chosen_type.hpp"
#include "petsc/internals/gamg.hpp"
#include "petsc/internals/preconditioners.hpp"
#include "petsc/ksp/inner_results.hpp"
#include "petsc/mat/floor.hpp"
#include "petsc/mat/mat_type.hpp"
#include "petsc/reading/device_copy.hpp"
#include "petsc/reading/pc_setup.hpp"
#include "petsc/setup/chebyshev_setup.hpp"
#include "petsc/setup/first_products.hpp"
#include "petsc/shell/shell.hpp"
#include "petsc/solve/comparison.hpp"
#include "petsc/solve/multigrid_guard.hpp"
#include "petsc/streams/callers_graph.hpp"
#include "petsc/streams/devices.hpp"
#include "runtime/scoped.hpp"

namespace shellgraph {
namespace {

// A solve or set-up that is under way on this rank.
struct Enclosing {
  KSP ksp;
  const Enclosing *outer;
};

struct SolvesUnderWay {
  const Enclosing *innermost = nullptr;
  int recorded_depth = 0;  // Solves that are being prepared or replayed.
  int replay_depth = 0;
};

SolvesUnderWay &under_way() { return process_state<SolvesUnderWay>(); }

// A solve on more ranks than those around it, as under -mpi_linear_solver_server, is an outermost one on the others.
bool is_inside_another_solver(KSP ksp) {
  for (const Enclosing *solver = under_way().innermost; solver; solver = solver->outer) {
    if (ranks_of(comm_of(solver->ksp)) >= ranks_of(comm_of(ksp))) return true;
  }
  return false;
}

enum class Request { none, optional, counted };

// Unless an option names it, an inner solver is recorded on its own only where that saves time: it must iterate to a
// tolerance, and the solve around it must be left to PETSc.
Request request_for(KSP ksp, const Takeover &takeover) {
  if (takeover.is_demanded) return Request::counted;
  if (has_type(pc_of(ksp), {PCMPI})) return Request::none;  // The server's own KSP does the solving.
  if (const auto own = solver_option(ksp)) return *own ? Request::counted : Request::none;
  const bool is_inner = is_inside_another_solver(ksp) || is_inside_set_up(comm_of(ksp));
  // PETSc would have to fetch the levels, which in a team all belong to the owner.
  if (is_inner && own_multigrid_of(pc_of(ksp)) && !is_inside_set_up(comm_of(ksp)) && under_way().recorded_depth == 0)
    return Request::optional;
  if (is_inner &&
      (under_way().recorded_depth > 0 || norm_type_of(ksp) == KSP_NORM_NONE || get(KSPGetComputeSingularValues, ksp)))
    return Request::none;
  const bool has_own_levels =
      is_own_multigrid_type(pc_of(ksp)) || (is_algebraic_multigrid(pc_of(ksp)) && wants_own_multigrid(ksp));
  if (!has_own_levels && !is_adopted(matrix_of(pc_of(ksp))) && !is_adopted(preconditioning_matrix_of(pc_of(ksp))) &&
      !was_set_up_under_matrix_option(ksp))
    return Request::none;
  return is_inner ? Request::optional : Request::counted;
}

// Gives the cause if the code finds that the solve must be left to PETSc.
template <class Code>
Cause refusal_of(const Code &code) {
  try {
    code();
    return "";
  } catch (const NotRecordable &refusal) {
    return refusal.cause;
  }
}

// A program with CUDA objects uses the GPU on every rank anyway.
Options options_for_solve(KSP ksp, const Takeover &takeover) {
  const Options options = Options::of_solver(ksp);
  const bool is_on_gpu =
      is_cuda(fields_of(ksp).x) || is_cuda(fields_of(ksp).b) || is_captured_shell(matrix_of(pc_of(ksp)));
  return is_on_gpu || takeover.needs_own_devices ? options.without_teams() : options;
}

bool is_owner(KSP ksp, const Options &options) {
  const int rank = rank_in(comm_of(ksp));
  return roster_of(comm_of(ksp), options).owner_of(rank) == rank;
}

void refuse_capture_on_owners(KSP ksp, const Options &options) {
  if (options.backend == Backend::host) return;
  const bool has_teams = roster_of(comm_of(ksp), options).has_teams();
  together(has_teams ? comm_of(ksp) : MPI_COMM_SELF, [&] {
    if (is_owner(ksp, options)) refuse_captured_solve();
  });
}

void require_gpu_or_backend(KSP ksp, const Options &options, Certainty certainty) {
  if (options.backend) return;
  const std::string &problem = gpu_survey(comm_of(ksp), options, certainty).problem;
  if (problem.empty()) return;
  if (!options.strict)
    notice(comm_of(ksp), problem + ", so solves are left to PETSc; -shellgraph_backend host records them on the CPU");
  throw NotRecordable{problem};
}

void prepare(KSP ksp, Takeover &takeover, Reading::Context context, const KspSettings &settings, bool may_use_stream) {
  const Scoped recording(under_way().recorded_depth, under_way().recorded_depth + 1);
  const OneSearchForChanges search;
  try {
    if (!takeover.recorded) takeover.recorded = std::make_unique<RecordedSolve>(ksp);
    takeover.is_awaited = false;
    try {
      takeover.recorded->prepare(context, settings, may_use_stream);
    } catch (const NeedsOwnDevices &) {
      takeover.needs_own_devices = true;
      context.options = context.options.without_teams();
      takeover.recorded->prepare(context, settings, may_use_stream);
    }
    takeover.last_solve.swap(takeover.recorded->description);
  } catch (const AgreedShortage &shortage) {
    takeover.recorded.reset();
    throw NotRecordable{describe(ksp) + ": " + shortage.what()};
  }
}

// Stock GMRES keeps its basis after a solve. Freeing it avoids holding two bases once the solves are recorded.
void release_stock_basis(KSP ksp) {
  if (!has_type(ksp, {KSPGMRES, KSPFGMRES})) return;
  SG_PETSC(original(ksp, functions_of(ksp).reset)(ksp));
  SG_PETSC(original(ksp, functions_of(ksp).setup)(ksp));
}

PetscErrorCode build_solution(KSP ksp, Vec into, Vec *solution) {
  return SG_BOUNDARY([&] {
    const auto &recorded = attached<Takeover>(ksp).recorded;
    require(recorded != nullptr, Error::Kind::state, "There is no solution to build before a solve");
    Vec built = recorded->build_solution(into);
    if (solution) *solution = built;
  });
}

PetscErrorCode build_residual(KSP ksp, Vec work, Vec into, Vec *residual) {
  return SG_BOUNDARY([&] {
    const auto &recorded = attached<Takeover>(ksp).recorded;
    *residual = into;
    if (!recorded || !recorded->build_residual(into)) SG_PETSC(KSPBuildResidualDefault(ksp, work, into, residual));
  });
}

void set_recorded(KSP ksp, Takeover &takeover, bool recorded) {
  takeover.was_recorded = recorded;
  const auto ops = functions_of(ksp);
  if (recorded) {
    install_hook(ksp, ops.buildsolution, build_solution);
    install_hook(ksp, ops.buildresidual, build_residual);
  } else {
    restore_original(ksp, ops.buildsolution, build_solution);
    restore_original(ksp, ops.buildresidual, build_residual);
  }
}

void explain_choice(KSP ksp, Takeover &takeover) {
  const RecordedSolve &recorded = *takeover.recorded;
  const std::string text =
      std::string(name_of(recorded.backend())) + ": " +
      (recorded.reason_for_backend() ? recorded.reason_for_backend() : takeover.automatic.reason());
  takeover.last_solve += "; auto chose " + text;
  note_cause("auto", describe(ksp) + ": " + text);
}

void solve_with_stock(KSP ksp, Takeover &takeover) {
  takeover.is_awaited = false;
  if (takeover.was_recorded) set_recorded(ksp, takeover, false);
  SG_PETSC(original(ksp, functions_of(ksp).solve)(ksp));
  takeover.auto_chose_stock = false;
}

void replay(KSP ksp, Takeover &takeover) {
  const Scoped recorded(under_way().recorded_depth, under_way().recorded_depth + 1),
      replaying(under_way().replay_depth, under_way().replay_depth + 1);
  if (std::exchange(takeover.auto_chose_stock, false)) release_stock_basis(ksp);
  // New hooks take memory, so that can fail on one rank.
  together(takeover.was_recorded ? MPI_COMM_SELF : comm_of(ksp), [&] { set_recorded(ksp, takeover, true); });
  takeover.recorded->solve();
}

bool is_capturing_on_any_rank(KSP ksp, const Options &options) {
  return on_any_rank(comm_of(ksp),
                     options.backend != Backend::host && is_owner(ksp, options) && application_is_capturing());
}

// The options with which to record an estimate of eigenvalues: GAMG's if the device makes its products, or Chebyshev's
// if its smoother has been recorded. That shares the smoother's operators, so no program may be running.
std::optional<Options> take_estimate_offer(KSP ksp) {
  std::optional<Options> options =
      under_way().innermost ? take_offer_to_estimate(under_way().innermost->ksp, ksp) : std::nullopt;
  if (const auto *products = ProductsOnDevice::on(comm_of(ksp));
      products && !products->takes_only_patterns() && get(KSPGetComputeSingularValues, ksp)) {
    note_eigenvalue_estimate(ksp);
    options = products->context().options;
  }
  if (!options || under_way().replay_depth > 0 || solver_option(ksp) || has_monitors(ksp)) return std::nullopt;
  return is_capturing_on_any_rank(ksp, *options) ? std::nullopt : options;
}

// An estimate is part of a set-up, so it shows in no counter and is never an error under -shellgraph_strict.
void solve_estimate(KSP ksp, Takeover &takeover, Options options) {
  const Scoped uncounted(counters(), counters());
  options.strict = false;
  takeover.is_awaited = true;
  const Cause cause = refusal_of([&] {
    KspSettings settings = read_settings(ksp);
    settings.structure.restart = std::min(settings.structure.restart, settings.settings.most_iterations + 1);
    if (options.is_automatic && !is_above_floor(ksp, options)) throw NotRecordable{"the problem is too small"};
    prepare(ksp, takeover, {options}, settings, false);
    replay(ksp, takeover);
  });
  takeover.last_solve.clear();
  if (!cause.empty()) solve_with_stock(ksp, takeover);
}

void note_reason(KSP ksp) {
  const KSPConvergedReason reason = fields_of(ksp).reason;
  if (reason < 0 || reason == KSP_CONVERGED_ITS || reason == KSP_CONVERGED_NEG_CURVE ||
      reason == KSP_CONVERGED_STEP_LENGTH)
    log_of(ksp).has_answer_without_tolerance = true;
}

void note_recorded(SolverLog &log, const Takeover &takeover) {
  ++log.recorded;
  log.tree = takeover.recorded->outline();
}

// Without a new program, the time of a preparation goes into taking up the matrices' values.
void prepare_on_the_clock(KSP ksp, const Takeover &takeover, const std::function<void()> &prepare) {
  Stopwatch watch(SolverLog::recording, &log_of(ksp));
  prepare();
  if (!takeover.recorded->has_new_program()) watch.activity = SolverLog::set_up;
}

// False if the solve must be prepared and done again.
bool replay_and_compare(KSP ksp, Takeover &takeover, PetscInt solves_to_compare) {
  SolverLog &log = log_of(ksp);
  std::optional<Comparison> comparison;
  if (solves_to_compare > 0 && on_any_rank(comm_of(ksp), log.compared < solves_to_compare)) comparison.emplace(ksp);
  {
    const Stopwatch watch(SolverLog::recorded_solves, &log);
    MultigridGuard guard(ksp, *takeover.recorded);
    replay(ksp, takeover);
    const Scoped inner_solves_in_petsc(under_way().recorded_depth, under_way().recorded_depth + 1);
    if (!guard.accepts_result()) return false;
  }
  note_recorded(log, takeover);
  if (takeover.recorded->could_defer_monitors()) log.waits_for_monitors += fields_of(ksp).iterations;
  if (!comparison) return true;
  ++log.compared;
  SolverLog unseen;
  const Stopwatch watch(SolverLog::stock_solves, &unseen);
  const Scoped uncounted(counters(), counters());
  const Scoped inner_solves_in_petsc(under_way().recorded_depth, under_way().recorded_depth + 1);
  comparison->finish(original(ksp, functions_of(ksp).solve), *takeover.recorded);
  takeover.auto_chose_stock = true;  // So the next replay frees PETSc's basis.
  return true;
}

void note_left_to_petsc(KSP ksp, Takeover &takeover, const Options &options, Request request, const Cause &cause) {
  takeover.last_solve = "left to PETSc: " + cause.message();
  if (request == Request::counted) count_stock_solve(ksp, options, cause);
}

void solve_as_requested(KSP ksp, Takeover &takeover, Request request) {
  // What the inner stopwatches leave is the time in PETSc.
  Stopwatch watch(SolverLog::stock_solves, request == Request::counted ? &log_of(ksp) : nullptr);
  takeover.is_awaited = true;
  if (is_cuda(fields_of(ksp).x)) refuse_captured_solve();
  const Options options = options_for_solve(ksp, takeover);
  bool is_automatic = false, is_solved = false;
  // Levels that are on the device make any solve there faster than PETSc's.
  const auto has_own_levels = [&] {
    return own_multigrid_of(pc_of(ksp)) || (takeover.recorded && takeover.recorded->has_own_multigrid());
  };
  const auto record_and_replay = [&] {
    require_gpu_or_backend(ksp, options, Certainty::without_starting_cuda);
    const KspSettings settings = read_settings(ksp);
    is_automatic = options.is_automatic && !takeover.is_demanded && !has_own_levels();
    if (is_automatic) takeover.automatic.choose(ksp, options);
    const auto bring_up_to_date = [&] {
      require_gpu_or_backend(ksp, options, Certainty::full);
      if (!is_cuda(fields_of(ksp).x)) refuse_capture_on_owners(ksp, options);  // Only now, since asking starts CUDA.
      if (is_automatic) takeover.automatic.confirm_with_gpus(ksp, options);
      const bool may_use_stream = !options.backend && !options.strict && !takeover.is_demanded;
      prepare(ksp, takeover, {options, nullptr, under_way().recorded_depth}, settings, may_use_stream);
    };
    prepare_on_the_clock(ksp, takeover, std::cref(bring_up_to_date));
    is_automatic &= !has_own_levels();
    if (is_automatic) {
      takeover.automatic.confirm_with_program(ksp, *takeover.recorded);
      explain_choice(ksp, takeover);
    }
    is_solved = replay_and_compare(ksp, takeover, request == Request::counted ? options.compared_solves : 0);
    if (is_automatic) takeover.automatic.note_recorded_solve(ksp, *takeover.recorded);
    if (request == Request::counted) watch.activity = SolverLog::recorded_solves;
  };
  Cause cause;
  while (!is_solved && cause.empty()) cause = refusal_of(record_and_replay);
  if (is_solved) return;
  note_left_to_petsc(ksp, takeover, options, request, cause);
  solve_with_stock(ksp, takeover);
  takeover.auto_chose_stock = is_automatic;
  if (is_automatic) takeover.automatic.note_stock_solve(ksp, cause);
}

// What KSPSolve() does on the host around the method.
bool needs_host_around_solve(KSP ksp) {
  return fields_of(ksp).b == fields_of(ksp).x || has_steps_around_method(ksp) ||
         get(MatGetTransposeNullSpace, matrix_of(pc_of(ksp)));
}

void replace_vector(Vec &place, Vec v) {
  SG_PETSC(PetscObjectReference(object(v)));
  SG_PETSC(VecDestroy(&place));
  place = v;
}

// Gives the cause if the solve has to block.
std::string try_to_start(KSP ksp, Takeover &takeover, const Options &options, Vec b, Vec x, StreamView stream) {
  StreamView capture = is_capturing(stream) ? stream : nullptr;
  const Enclosing solver{ksp, under_way().innermost};
  const Scoped solving(under_way().innermost, &solver);
  replace_vector(fields_of(ksp).b, b);
  replace_vector(fields_of(ksp).x, x);
  fields_of(ksp).is_transposed = PETSC_FALSE;
  SG_PETSC(KSPSetUp(ksp));
  SG_PETSC(KSPSetUpOnBlocks(ksp));
  if (needs_host_around_solve(ksp)) return "a guess, scaling, null space or callback around the solve needs the host";
  const Reading::Context context{options, capture, under_way().recorded_depth, capture ? nullptr : stream};
  std::string cause = refusal_of([&] {
    prepare_on_the_clock(ksp, takeover, [&] { prepare(ksp, takeover, context, read_settings(ksp), false); });
  });
  if (!cause.empty()) return cause;
  if (on_any_rank(comm_of(ksp), !takeover.recorded->can_run_unattended()))
    return "it needs CUDA vectors, no host step, no inner monitor, no stand-in for a multigrid, and on several ranks "
           "the peer transport";
  if (capture) {
    for (PetscObject read : {object(b), object(matrix_of(pc_of(ksp))), object(pc_of(ksp))})
      keep_with_callers_graph(capture, read);
    mark_at_each_launch(capture, object(x));
  }
  set_recorded(ksp, takeover, true);
  takeover.recorded->start(stream);
  note_recorded(log_of(ksp), takeover);
  takeover.async_stream = stream;
  return "";
}

}  // namespace

bool is_asked_for(KSP ksp) { return request_for(ksp, attached<Takeover>(ksp)) == Request::counted; }

bool may_set_up_on_device(KSP ksp, const Options &options) {
  const bool is_wanted =
      solver_option(ksp).value_or(under_way().recorded_depth > 0 || is_adopted(preconditioning_matrix_of(pc_of(ksp))) ||
                                  was_set_up_under_matrix_option(ksp));
  if (!is_wanted || under_way().replay_depth > 0 || is_inside_larger_solver(ksp)) return false;
  if (options.is_automatic && !is_above_floor(ksp, options)) return false;
  if (!options.backend && !gpu_survey(comm_of(ksp), options, Certainty::full).problem.empty()) return false;
  return !is_capturing_on_any_rank(ksp, options);
}

bool wants_own_multigrid(KSP ksp) {
  if (solver_option(ksp) == false) return false;
  std::optional<bool> choice = Options::of_solver(ksp).builds_multigrid;
  for (const Enclosing *solver = under_way().innermost; solver && !choice; solver = solver->outer)
    choice = Options::of_solver(solver->ksp).builds_multigrid;
  return choice.value_or(false);
}

bool is_inside_larger_solver(KSP ksp) {
  for (const Enclosing *solver = under_way().innermost; solver; solver = solver->outer) {
    if (ranks_of(comm_of(solver->ksp)) > ranks_of(comm_of(ksp))) return true;
  }
  return is_inside_larger_set_up(comm_of(ksp));
}

void count_stock_solve(KSP ksp, const Options &options, const Cause &cause) {
  note_fallback(options, "stock solve", cause);
  ++counters().stock_solves;
  SolverLog &log = log_of(ksp);
  ++log.left_to_petsc;
  log.stock_cause = cause;
}

void solve_or_leave_to_petsc(KSP ksp) {
  bool is_ours = true;
  try {
    auto &takeover = attached<Takeover>(ksp);
    takeover.is_awaited = takeover.was_recorded;
    const Request request = request_for(ksp, takeover);
    const std::optional<Options> for_estimate = take_estimate_offer(ksp);
    is_ours = request != Request::none || for_estimate || under_way().recorded_depth > 0;
    const Enclosing solver{ksp, under_way().innermost};
    const Scoped solving(under_way().innermost, &solver);
    const CudaStandIns stand_ins(ksp);
    takeover.async_stream.reset();
    takeover.last_solve.clear();
    if (for_estimate) {
      solve_estimate(ksp, takeover, *for_estimate);
    } else {
      request == Request::none ? solve_with_stock(ksp, takeover) : solve_as_requested(ksp, takeover, request);
    }
    stand_ins.copy_solution_back();
    if (request == Request::counted) note_reason(ksp);
  } catch (const std::bad_alloc &) {
    if (is_ours) undo_start_of_solve(ksp);
    if (const auto *takeover = find<Takeover>(ksp); takeover && takeover->is_awaited) announce_failure(comm_of(ksp));
    throw;
  } catch (...) {
    if (is_ours) undo_start_of_solve(ksp);
    throw;
  }
}

void solve_async(KSP ksp, Vec b, Vec x, StreamView stream) {
  const Options options = Options::of_solver(ksp).without_teams();
  const bool capturing = is_capturing(stream);
  if (type_of(ksp).empty()) SG_PETSC(KSPSetType(ksp, KSPGMRES));
  require(find<Takeover>(ksp) != nullptr, Error::Kind::state, "The KSP's type was set before the plugin was loaded");
  auto &takeover = attached<Takeover>(ksp);
  std::string cause = "the backend is not a GPU's";
  if (const Backend backend = resolved_backend(comm_of(ksp), options); backend != Backend::host) {
    const BesideCapture beside(capturing, backend);
    Device &device = *device_for(backend);
    // The solves of several ranks share their transport's buffers, so they must take turns.
    const bool is_alone = ranks_of(comm_of(ksp)) == 1;
    const bool may_overlap = stream && !capturing && is_alone && takeover.async_stream.value_or(stream) == stream;
    if (!stream) stream = device.stream();
    const auto start = [&] {
      if (!capturing) Event().order(stream, device.stream());
      cause = try_to_start(ksp, takeover, options, b, x, stream);
    };
    may_overlap ? device.beside_replays(start) : start();
    if (cause.empty()) return;
  }
  if (capturing) throw Error(Error::Kind::state, "The solve cannot be part of the caller's graph: " + cause);
  synchronize(stream);
  const Scoped demanded(takeover.is_demanded, true);
  SG_PETSC(KSPSolve(ksp, b, x));
  if (fields_of(ksp).reason < 0 && !takeover.failure_to_report)
    takeover.failure_to_report = {fields_of(ksp).reason, fields_of(ksp).iterations, fields_of(ksp).norm};
}

void wait_for_solve(KSP ksp) {
  auto *takeover = find<Takeover>(ksp);
  if (!takeover) return;
  if (takeover->async_stream) {
    require(!is_capturing(*takeover->async_stream), Error::Kind::state,
            "KSPShellGraphWait() cannot be captured; call it after the launch");
    synchronize(*takeover->async_stream);
  }
  const bool is_waited_for = takeover->async_stream.has_value();
  if (takeover->recorded) takeover->recorded->collect();
  if (const auto failure = std::exchange(takeover->failure_to_report, std::nullopt))
    std::tie(fields_of(ksp).reason, fields_of(ksp).iterations, fields_of(ksp).norm) = *failure;
  if (is_waited_for) note_reason(ksp);
  if (is_waited_for) SG_PETSC(KSPConvergedReasonViewFromOptions(ksp));
  if (get(KSPGetErrorIfNotConverged, ksp) && fields_of(ksp).reason < 0) throw_not_converged(ksp, fields_of(ksp).reason);
}

int nesting_of_set_up() { return under_way().replay_depth > 0 ? under_way().recorded_depth : 0; }

void anticipate_solve(KSP ksp) {
  PC pc = pc_of(ksp);
  if (pc && matrix_of(pc) && preconditioning_matrix_of(pc) && is_asked_for(ksp))
    anticipate_solves_with(preconditioning_matrix_of(pc), Options::of_solver(ksp));
}

void inside_solver(KSP ksp, const std::function<void()> &code) {
  const Enclosing solver{ksp, under_way().innermost};
  const Scoped inside(under_way().innermost, &solver);
  code();
}

}  // namespace shellgraph
