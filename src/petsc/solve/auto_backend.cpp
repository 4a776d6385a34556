#include "petsc/solve/auto_backend.hpp"

#include "petsc/base/vectors.hpp"
#include "petsc/internals/solver.hpp"
#include "petsc/ksp/settings.hpp"
#include "petsc/shell/shell.hpp"
#include "petsc/solve/watched_solve.hpp"
#include "petsc/streams/devices.hpp"

namespace shellgraph {
namespace {

// The time that recorded solves would have saved. It is summed over all solvers, since a program may make a new one for
// each solve.
double seconds_lost_on_cpu = 0;

}  // namespace

std::string AutoBackend::choose(KSP ksp, bool has_operators_ready) {
  Mat A = matrix_of(pc_of(ksp));
  Mat P = preconditioning_matrix_of(pc_of(ksp));
  const std::uint64_t stamp = Hash().add(id_of(P)).add(state_of(object(P))).value();
  const Tolerances tolerances(ksp);
  work_.stock_uses_gpu = is_cuda(fields_of(ksp).x) || is_captured_shell(A);
  work_.starts_with_residual = reader_for(ksp)->method != &methods::preonly;
  work_.has_operators_ready = has_operators_ready;
  work_.digits = tolerances.digits();
  work_.most_iterations = work_.starts_with_residual ? static_cast<double>(tolerances.most_iterations) : 1;
  if (has_operators_ready) work_.digits = work_.most_iterations;  // An estimate runs to its limit.
  work_.ranks = row_layout(A)->size;
  work_.global_rows = static_cast<double>(row_layout(A)->N);

  const bool needs_start = !work_.stock_uses_gpu && !cuda_has_started();
  // Walking the tree would be a noticeable part of a small warm solve.
  const std::uint64_t solver = Hash().add(stamp).add(reader_for(ksp)).add(reader_for(pc_of(ksp))).add(id_of(A)).value();
  const bool is_same_solver = std::exchange(solver_stamp_, solver) == solver;
  if (!std::exchange(was_recorded_, false) || !is_same_solver) own_iteration_ = estimate_iteration(ksp);
  Cost own = own_iteration_;
  own[Cost::observed_solvers] += would_notice_restart(ksp) ? 1 : 0;
  // Each value is replaced by its maximum over the ranks, so that all ranks make the same choice.
  std::array<double, 3 + Cost::item_count> values{
      own.iterations_an_edge, std::exchange(matrix_stamp_, stamp) != stamp ? 1.0 : 0.0,
      needs_start ? std::max(CostModel::cuda_start_up_seconds - seconds_lost_on_cpu, 0.0) : 0.0};
  std::copy(own.items.begin(), own.items.end(), values.begin() + 3);
  keep_largest(comm_of(ksp), values.data(), values.size());
  work_.iteration.iterations_an_edge = values[0];
  work_.has_new_values = values[1] > 0;
  work_.start_up_seconds = values[2];
  std::copy(values.begin() + 3, values.end(), work_.iteration.items.begin());
  return ask_model(ksp);
}

void AutoBackend::confirm(KSP ksp, const Communicator &ranks) {
  work_.ranks_taking_turns = ranks.ranks_taking_turns();
  if (const std::string cause = ask_model(ksp); !cause.empty()) throw NotRecordable{cause};
}

std::string AutoBackend::ask_model(KSP ksp) {
  const CostModel::Choice choice = model_.choose(work_);
  if (!choice.records) return describe(ksp) + ": auto chose it, since " + choice.reason;
  reason_to_record_ = choice.reason;
  return "";
}

bool AutoBackend::gives_up_on(KSP ksp, const std::function<void()> &stock_solve) {
  if (!model_.may_restart(work_)) {
    stock_solve();
    return false;
  }
  return solve_or_give_up(ksp, stock_solve, [&](const std::vector<double> &norms, double target) {
    return model_.decides_to_restart(work_, static_cast<double>(norms.size() - 1),
                                     guess_remaining_iterations(norms, target));
  });
}

void AutoBackend::note_stock_solve(KSP ksp) {
  const double forgone = model_.note_stock_solve(work_, static_cast<double>(fields_of(ksp).iterations));
  if (!work_.stock_uses_gpu) seconds_lost_on_cpu += forgone;
}

void AutoBackend::note_recorded_solve(KSP ksp) {
  was_recorded_ = true;
  model_.note_recorded_solve(static_cast<double>(fields_of(ksp).iterations));
}

void AutoBackend::forget_all_solves() { seconds_lost_on_cpu = 0; }

}  // namespace shellgraph
