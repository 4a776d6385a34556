#include "petsc/report/advice.hpp"

#include <algorithm>
#include <numeric>

namespace shellgraph {
namespace {

constexpr const char *capture_shells = "-shellgraph_capture_shells";
constexpr const char *own_multigrid = "-shellgraph_multigrid";

struct Remedy {
  const char *kind;
  std::vector<std::string_view> types;
  const char *option;  // Without the dash and the prefix.
};

// The nearest relative that is recorded.
const std::vector<Remedy> &remedies() {
  static const std::vector<Remedy> all{
      {"KSP", {"groppcg", "pipecg2", "pipecgrr", "pipelcg", "pipeprcg"}, "ksp_type cg"},
      {"KSP", {"agmres", "dgmres", "lgmres", "pgmres", "lcd", "hpddm"}, "ksp_type gmres"},
      {"KSP", {"bicg", "fbcgs", "fbcgsr", "ibcgs", "pipebcgs", "qmrcgs"}, "ksp_type bcgs"},
      {"KSP", {"pipefgmres", "pipegcr"}, "ksp_type fgmres"},
      {"KSP", {"pipefcg"}, "ksp_type fcg"},
      {"KSP", {"pipecr", "symmlq"}, "ksp_type minres"},
      {"KSP", {"tcqmr"}, "ksp_type tfqmr"},
      {"KSP", {"cgls", "cgne"}, "ksp_type lsqr"},
      {"KSP", {"gltr", "qcg"}, "ksp_type stcg"},
      {"PC", {"amgx"}, "pc_type gamg"},
      {"PC", {"gasm"}, "pc_type asm"},
      {"PC", {"eisenstat", "kaczmarz"}, "pc_type sor"},
      {"PC", {"telescope"}, "pc_type redundant"},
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
      return "-" + prefix + remedy.option;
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
    if (log.has_answer_without_tolerance && option != capture_shells) return;  // The others change the solver.
    most_at_stake = at_stake;
    best = {option, reason};
  };
  consider(seconds[SolverLog::gamg_levels], own_multigrid, "GAMG's levels are built on the CPU");
  consider(seconds[SolverLog::stock_solves], remedy_for(log.stock_cause), "the solves are left to PETSc");
  for (std::size_t k = 0; log.tree && k < log.tree->size(); ++k)
    consider(seconds[SolverLog::host_steps], remedy_for((*log.tree)[k].cause), "a part of the solver is a host step");
  // An older preconditioner needs more iterations, so only set-ups that cost more than the solves are worth saving.
  const double solving =
      seconds[SolverLog::recorded_solves] + seconds[SolverLog::host_steps] + seconds[SolverLog::stock_solves];
  if (seconds[SolverLog::new_values] > solving) {
    consider(seconds[SolverLog::new_values], "-" + log.prefix + "ksp_reuse_preconditioner",
             "repeated set-ups take longer than the solves (inside SNES or TS, use -" + log.prefix +
                 "snes_lag_preconditioner 2)");
  }
  return best;
}

}  // namespace shellgraph
