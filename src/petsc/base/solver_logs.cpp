#include "petsc/base/solver_logs.hpp"

#include <map>

namespace shellgraph {
namespace {

struct SolverLogs {
  std::deque<SolverLog> in_order;
  std::map<std::string, SolverLog *, std::less<>> by_prefix;
};

SolverLogs &all_logs() {
  static SolverLogs instance;
  return instance;
}

Stopwatch *innermost_stopwatch = nullptr;

}  // namespace

SolverLog &log_of(const char *prefix) {
  constexpr std::size_t most_logs = 1000;  // Some frameworks make up a prefix for each solve.
  auto &[in_order, by_prefix] = all_logs();
  std::string_view name = prefix ? prefix : "";
  auto place = by_prefix.find(name);
  if (place == by_prefix.end() && in_order.size() >= most_logs) place = by_prefix.find(name = "(others)");
  if (place != by_prefix.end()) return *place->second;
  SolverLog &log = in_order.emplace_back();
  log.prefix = name;
  by_prefix[log.prefix] = &log;
  return log;
}

const std::deque<SolverLog> &solver_logs() { return all_logs().in_order; }

void clear_solver_logs() { all_logs() = {}; }

Stopwatch::Stopwatch(SolverLog::Activity activity, SolverLog *log)
    : activity(activity),
      outer_(std::exchange(innermost_stopwatch, this)),
      log_(log || !outer_ ? log : outer_->log_),
      start_(MPI_Wtime()) {}

Stopwatch::~Stopwatch() {
  const double seconds = MPI_Wtime() - start_;
  if (log_) log_->seconds[activity] += seconds - inner_seconds_;
  if (outer_) outer_->inner_seconds_ += seconds;
  innermost_stopwatch = outer_;
}

}  // namespace shellgraph
