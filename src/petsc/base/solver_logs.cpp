#include "petsc/base/solver_logs.hpp"

#include <map>
#include <numeric>

#include "petsc/base/process_state.hpp"

namespace shellgraph {
namespace {

struct SolverLogs {
  std::deque<SolverLog> in_order;
  std::map<std::string, SolverLog *, std::less<>> by_name;
  int sizes = 0;             // Logs with a size in their name.
  std::string scratch_name;  // Kept, so that a warm solve allocates nothing.
  Stopwatch *innermost_stopwatch = nullptr;
};

SolverLogs &all_logs() { return process_state<SolverLogs>(); }

SolverLog &new_log(std::string_view prefix, std::string_view name) {
  SolverLog &log = all_logs().in_order.emplace_back();
  log.prefix = prefix;
  log.name = name;
  return *(all_logs().by_name[log.name] = &log);
}

SolverLog *find_log(std::string_view name) {
  const auto place = all_logs().by_name.find(name);
  return place == all_logs().by_name.end() ? nullptr : place->second;
}

SolverLog &log_named(std::string_view prefix, std::string_view name) {
  constexpr std::size_t most_logs = 1000;  // Some frameworks make up a prefix for each solve.
  if (all_logs().in_order.size() >= most_logs && !find_log(name)) prefix = name = "(others)";
  SolverLog *log = find_log(name);
  return log ? *log : new_log(prefix, name);
}

SolverLog &log_without_prefix(KSP ksp, PetscInt rows) {
  constexpr int most_sizes = 20;  // An adaptive mesh has a new size at each step.
  SolverLogs &logs = all_logs();
  std::string &name = logs.scratch_name;
  name.assign("without a prefix (").append(type_of(ksp)).append(", ").append(type_of(get(KSPGetPC, ksp))).append(", ");
  const std::size_t types = name.size();
  if (SolverLog *log = find_log(name.append(std::to_string(rows)).append(" rows)"))) return *log;
  if (logs.sizes == most_sizes) return log_named("", name.erase(types).append("other sizes)"));
  ++logs.sizes;
  return log_named("", name);
}

}  // namespace

SolverLog &log_of(KSP ksp) {
  Mat A = nullptr;
  SG_PETSC(KSPGetOperators(ksp, &A, nullptr));
  const PetscInt rows = row_layout(A)->N;
  const char *prefix = prefix_of(ksp);
  SolverLog &log = prefix && *prefix ? log_named(prefix, prefix) : log_without_prefix(ksp, rows);
  log.most_rows = std::max(log.most_rows, rows);
  return log;
}

const std::deque<SolverLog> &solver_logs() { return all_logs().in_order; }

double seconds_in_solvers() {
  double sum = 0;
  for (const SolverLog &log : solver_logs()) sum = std::accumulate(log.seconds.begin(), log.seconds.end(), sum);
  return sum;
}

bool Stopwatch::is_any_running() { return all_logs().innermost_stopwatch != nullptr; }

Stopwatch::Stopwatch(SolverLog::Activity activity, SolverLog *log)
    : activity(activity),
      outer_(std::exchange(all_logs().innermost_stopwatch, this)),
      log_(log || !outer_ ? log : outer_->log_),
      start_(MPI_Wtime()) {}

Stopwatch::~Stopwatch() {
  const double seconds = MPI_Wtime() - start_;
  if (log_) log_->seconds[activity] += seconds - inner_seconds_;
  if (outer_) outer_->inner_seconds_ += seconds;
  all_logs().innermost_stopwatch = outer_;
}

}  // namespace shellgraph
