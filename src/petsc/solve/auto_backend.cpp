#include "petsc/solve/auto_backend.hpp"

#include <limits>

#include "petsc/base/vectors.hpp"
#include "petsc/internals/solver.hpp"
#include "petsc/ksp/settings.hpp"
#include "petsc/reading/aij.hpp"
#include "petsc/shell/shell.hpp"
#include "petsc/solve/watched_solve.hpp"
#include "petsc/streams/devices.hpp"

namespace shellgraph {
namespace {

// It is shared by all communicators, so the ranks compare what is left of it at each solve.
CudaStart cuda_start;

double seconds_until_cuda_has_started() {
  // Whoever else starts it in the background has enough work ahead to cover it.
  const bool is_covered = cuda_starts_in_background() && !cuda_start.has_begun();
  return cuda_has_started() || is_covered ? 0 : cuda_start.seconds_left();
}

// Solvers with the same signature are taken to do the same job.
std::uint64_t signature_of(KSP ksp, const Workload &work) {
  Hash hash;
  const std::string_view prefix = prefix_of(ksp) ? prefix_of(ksp) : "";
  for (const std::string_view text : {type_of(ksp), type_of(pc_of(ksp)), type_of(matrix_of(pc_of(ksp))), prefix})
    hash.add_bytes(text.data(), text.size()).add(text.size());
  hash.add(std::lround(std::log2(work.global_rows + 1))).add(std::lround(work.digits));
  return hash.add(work.most_iterations).add(work.has_operators_ready).value();
}

// Hashes only the rows' lengths, which is cheap. It keeps 32 bits, since the ranks compare it as a double.
double pattern_mark_of(Mat P) {
  if (!is_aij(P) || !get(MatAssembled, P) || entries_of(P) >= std::numeric_limits<Index>::max()) return 0;
  Hash hash;
  AijRows::of(P).owned.hash_row_lengths(hash);
  return static_cast<std::uint32_t>(hash.value());
}

}  // namespace

bool set_up_outlasts_cuda_start(KSP ksp) {
  PC pc = pc_of(ksp);
  if (!pc || !has_type(pc, {PCGAMG}) || has_been_set_up(pc)) return false;
  Mat P = preconditioning_matrix_of(pc);
  return P && matrix_of(pc) && is_aij(P) && get(MatAssembled, P) &&
         Cost::algebraic_coarsening(entries_of(P))[Cost::first_cpu_set_up] >= CudaStart::seconds;
}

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

  Hash objects = Hash().add(reader_for(ksp)).add(reader_for(pc_of(ksp))).add(id_of(pc_of(ksp)));
  for (Mat matrix : {A, P}) objects.add(id_of(matrix)).add(get(MatGetNonzeroState, matrix));
  const bool has_new_objects = std::exchange(objects_stamp_, objects.value()) != objects.value();
  const bool has_new_values = std::exchange(matrix_stamp_, stamp) != stamp;
  // Walking the tree would be a noticeable part of a small warm solve.
  if (!std::exchange(was_recorded_, false) || has_new_objects || has_new_values)
    own_iteration_ = estimate_iteration(ksp);
  Cost own = own_iteration_;
  own[Cost::observed_solvers] += would_notice_restart(ksp) ? 1 : 0;
  if (has_new_objects) own_pattern_mark_ = work_.stock_uses_gpu ? 0 : pattern_mark_of(P);
  // Each value is replaced by its maximum over the ranks, so that all ranks make the same choice.
  std::array<double, 5 + Cost::item_count> values{
      own.iterations_an_edge, has_new_values ? 1.0 : 0.0, has_new_objects ? 1.0 : 0.0,
      work_.stock_uses_gpu ? 0 : seconds_until_cuda_has_started(), own_pattern_mark_};
  std::copy(own.items.begin(), own.items.end(), values.begin() + 5);
  keep_largest(comm_of(ksp), values.data(), values.size());
  work_.iteration.iterations_an_edge = values[0];
  work_.has_new_objects = values[2] > 0;
  work_.has_new_values = values[1] > 0 || work_.has_new_objects;
  work_.has_set_up = !history_ || (values[1] > 0 && !get(PCGetReusePreconditioner, pc_of(ksp)));
  work_.start_up_seconds = values[3];
  work_.pattern_mark = values[4];
  std::copy(values.begin() + 5, values.end(), work_.iteration.items.begin());

  if (!history_) inherit_model(ksp);
  work_.gpu = history_->gpu;
  model_.begin_solve(work_);
  return ask_model(ksp);
}

void AutoBackend::inherit_model(KSP ksp) {
  constexpr std::size_t most_models = 256;
  history_ = &history_of(comm_of(ksp));
  signature_ = signature_of(ksp, work_);
  if (history_->models.size() > most_models) history_->models.clear();
  model_ = history_->models[signature_];
}

void AutoBackend::confirm(KSP ksp, const Communicator &ranks) {
  work_.ranks_taking_turns = ranks.ranks_taking_turns();
  work_.gpu = history_->gpu = gpu_survey(comm_of(ksp), Certainty::full).slowdown;
  if (const std::string cause = ask_model(ksp); !cause.empty()) throw NotRecordable{cause};
}

std::string AutoBackend::ask_model(KSP ksp) {
  const CostModel::Choice choice = model_.choose(work_, history_->account);
  if (!choice.records) return describe(ksp) + ": auto chose it, since " + choice.reason;
  reason_to_record_ = choice.reason;
  return "";
}

bool AutoBackend::gives_up_on(KSP ksp, const std::function<void()> &stock_solve) {
  const double iterations = model_.expected_iterations(work_);
  Workload solve_alone = work_;
  solve_alone.has_set_up = false;
  if (work_.start_up_seconds > 0 &&
      cuda_start.is_worth_beginning(stock_seconds(solve_alone, iterations), saved_seconds(work_, iterations))) {
    cuda_start.begin();
    start_cuda_in_background();
  }
  if (!CostModel::may_restart(work_)) {
    stock_solve();
    return false;
  }
  return solve_or_give_up(ksp, stock_solve, [&](const std::vector<double> &norms, double target) {
    return model_.decides_to_restart(work_, static_cast<double>(norms.size() - 1),
                                     guess_remaining_iterations(norms, target));
  });
}

void AutoBackend::note_stock_solve(KSP ksp) {
  const auto iterations = static_cast<double>(fields_of(ksp).iterations);
  const double forgone = model_.note_stock_solve(work_, iterations, history_->account);
  if (work_.start_up_seconds > 0) cuda_start.note_stock_solve(stock_seconds(work_, iterations), forgone);
  history_->models[signature_] = model_;
}

void AutoBackend::note_recorded_solve(KSP ksp, bool has_new_program) {
  was_recorded_ = true;
  model_.note_recorded_solve(work_, static_cast<double>(fields_of(ksp).iterations), has_new_program, history_->account);
  history_->models[signature_] = model_;
}

void AutoBackend::forget_all_solves() { cuda_start = {}; }

}  // namespace shellgraph
