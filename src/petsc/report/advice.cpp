#include "petsc/report/advice.hpp"

#include <algorithm>
#include <numeric>

#include "petsc/base/options.hpp"

namespace shellgraph {
namespace {

constexpr const char *capture_shells = "-shellgraph_capture_shells";
constexpr const char *defer_monitors = "-shellgraph_defer_monitors";
constexpr const char *own_multigrid = "-shellgraph_multigrid";

struct Remedy {
  const char *kind;
  std::vector<std::string_view> types;
  const char *relative;
};

// The nearest type that is recorded, and that serves the same matrices and preconditioners.
const std::vector<Remedy> &remedies() {
  static const std::vector<Remedy> all{
      {"KSP", {"groppcg", "pipecg2", "pipecgrr", "pipelcg", "pipeprcg"}, KSPCG},
      {"KSP", {"dgmres", "lgmres", "pgmres", "lcd"}, KSPGMRES},
      {"KSP", {"bicg", "ibcgs", "pipebcgs", "qmrcgs"}, KSPBCGS},
      {"KSP", {"fbcgs", "fbcgsr", "pipefgmres", "pipegcr"}, KSPFGMRES},
      {"KSP", {"pipefcg"}, KSPFCG},
      {"KSP", {"pipecr", "symmlq"}, KSPMINRES},
      {"KSP", {"tcqmr"}, KSPTFQMR},
      {"PC", {"gasm"}, PCASM},
      {"PC", {"eisenstat", "kaczmarz"}, PCSOR},
  };
  return all;
}

std::string remedy_for(const Cause &cause) {
  const auto &[kind, type, prefix] = cause.subject;
  if (cause.code == Cause::Code::not_opted_in && kind == "Mat" && type == MATSHELL) return capture_shells;
  if (cause.code != Cause::Code::unrecorded_type) return "";
  if (kind == "PC" && (type == PCHYPRE || type == PCML)) return own_multigrid;
  for (const Remedy &remedy : remedies()) {
    if (kind == remedy.kind && std::count(remedy.types.begin(), remedy.types.end(), type) > 0)
      return ("-" + prefix).append("shellgraph_replace ").append(type).append(":").append(remedy.relative);
  }
  return "";
}

}  // namespace

std::optional<Advice> advice_for(const SolverLog &log) {
  const auto &seconds = log.seconds;
  double most_at_stake = std::accumulate(seconds.begin(), seconds.end(), 0.0) / 4;
  // A tiny problem's times are mostly fixed costs, which say nothing about a larger one's.
  constexpr PetscInt fewest_rows = 2000;
  constexpr double least_seconds = 0.1;
  if (log.most_rows < fewest_rows) most_at_stake = std::max(most_at_stake, least_seconds);
  std::optional<Advice> best;
  const auto consider = [&](double at_stake, const std::string &option, const std::string &reason) {
    if (option.empty() || at_stake <= most_at_stake) return;
    const bool changes_solver = option != capture_shells && option != defer_monitors;
    if (log.has_answer_without_tolerance && changes_solver) return;
    most_at_stake = at_stake;
    best = {option, reason};
  };
  consider(seconds[SolverLog::gamg_levels], own_multigrid, "GAMG's levels are built on the CPU");
  consider(seconds[SolverLog::stock_solves], remedy_for(log.stock_cause), "the solves are left to PETSc");
  for (std::size_t k = 0; log.tree && k < log.tree->size(); ++k)
    consider(seconds[SolverLog::host_steps], remedy_for((*log.tree)[k].cause), "a part of the solver is a host step");
  consider(static_cast<double>(log.waits_for_monitors) * rates_from_options().host_step, defer_monitors,
           "each iteration waits for a monitor, which could run after the solve if it only prints");
  // An older preconditioner needs more iterations, so only set-ups that cost more than the solves are worth saving.
  const double solving =
      seconds[SolverLog::recorded_solves] + seconds[SolverLog::host_steps] + seconds[SolverLog::stock_solves];
  if (seconds[SolverLog::new_values] > solving) {
    consider(seconds[SolverLog::new_values], "-" + log.prefix + "shellgraph_lag 2",
             "repeated set-ups take longer than the solves");
  }
  return best;
}

}  // namespace shellgraph
