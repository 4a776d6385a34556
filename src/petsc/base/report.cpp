#include "petsc/base/report.hpp"

#include <set>
#include <vector>

#if defined(SHELLGRAPH_HAVE_CUDA) && __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
#define SHELLGRAPH_HAVE_NVTX 1
#endif

namespace shellgraph {
namespace {

const char *const phase_names[] = {"ShellGraphRecord", "ShellGraphUpdate", "ShellGraphReplay"};

struct Report {
  ShellGraphCounters counters{};
  std::optional<Backend> backend;
  std::vector<std::string> causes;
  std::set<std::string> notices;
  PetscLogEvent events[3] = {};
  double seconds[2] = {};  // For each of the stopwatch's totals.
};

Report &report() {
  static Report instance;
  return instance;
}

}  // namespace

void start_report() {
  report() = {};
  PetscClassId kind = 0;
  SG_PETSC(PetscClassIdRegister("ShellGraph", &kind));
  for (int k = 0; k < 3; ++k) {
    SG_PETSC(PetscLogEventRegister(phase_names[k], kind, &report().events[k]));
    // A rank whose data has not changed skips a phase, so -log_sync and a debug PETSc must not wait for all ranks.
    SG_PETSC(PetscLogEventSetCollective(report().events[k], PETSC_FALSE));
  }
}

void view_report(PetscViewer viewer) {
  const auto backend = report().backend ? report().backend : Options::read().backend;
  const ShellGraphCounters &c = counters();
  SG_PETSC(PetscViewerASCIIPrintf(
      viewer,
      "shellgraph: backend=%s solves=%" PetscInt64_FMT " stock_solves=%" PetscInt64_FMT " records=%" PetscInt64_FMT
      " updates=%" PetscInt64_FMT " launches=%" PetscInt64_FMT " host_steps=%" PetscInt64_FMT "\n",
      backend ? name_of(*backend) : "stock", c.solves, c.stock_solves, c.records, c.updates, c.launches, c.host_steps));
  for (const auto &cause : report().causes) SG_PETSC(PetscViewerASCIIPrintf(viewer, "shellgraph: %s\n", cause.c_str()));
  constexpr double noticeable_seconds = 0.1;
  if (report().seconds[Stopwatch::gamg_aggregation] <=
      std::max(report().seconds[Stopwatch::solves], noticeable_seconds))
    return;
  SG_PETSC(PetscViewerASCIIPrintf(
      viewer, "shellgraph: hint: building GAMG's levels took longer than all solves; try -pc_gamg_type shellgraph\n"));
}

ShellGraphCounters &counters() { return report().counters; }

void count(Executor::Change change) {
  if (change == Executor::Change::patched) ++counters().updates;
  if (change == Executor::Change::rebuilt) ++counters().records;
}

void note_backend(Backend backend) { report().backend = backend; }

void note_cause(const char *what, const std::string &cause) {
  auto &causes = report().causes;
  const std::string line = what + (": " + cause);
  if (std::find(causes.begin(), causes.end(), line) == causes.end()) causes.push_back(line);
}

void note_fallback(const Options &options, const char *what, const std::string &cause) {
  if (options.strict) throw Error(Error::Kind::state, "-shellgraph_strict forbids a " + (what + (": " + cause)));
  note_cause(what, cause);
}

void notice(MPI_Comm comm, const std::string &text) {
  if (report().notices.insert(text).second)
    SG_PETSC(PetscFPrintf(comm, PETSC_STDERR, "shellgraph: %s\n", text.c_str()));
}

Phase::Phase(Kind kind, PetscObject subject) : kind_(kind), subject_(subject) {
  SG_PETSC(PetscLogEventBegin(report().events[kind], subject, nullptr, nullptr, nullptr));
#ifdef SHELLGRAPH_HAVE_NVTX
  nvtxRangePushA(phase_names[kind]);
#endif
}

Phase::~Phase() {
#ifdef SHELLGRAPH_HAVE_NVTX
  nvtxRangePop();
#endif
  (void)PetscLogEventEnd(report().events[kind_], subject_, nullptr, nullptr, nullptr);
}

// The clock stands still for time that has been added to a total already.
static double unclaimed_time() { return MPI_Wtime() - report().seconds[0] - report().seconds[1]; }

Stopwatch::Stopwatch(Total total) : total_(total), start_(unclaimed_time()) {}

Stopwatch::~Stopwatch() { report().seconds[total_] += unclaimed_time() - start_; }

void log_flops(const Device &device, double flops) {
  if (device.is_gpu() && PetscDefined(HAVE_DEVICE)) return SG_PETSC(PetscLogGpuFlops(flops));
  SG_PETSC(PetscLogFlops(flops));
}

void log_upload(const Device &device, [[maybe_unused]] std::size_t scalars) {
  if (device.is_gpu()) SG_PETSC(PetscLogCpuToGpu(static_cast<double>(scalars * sizeof(Scalar))));
}

void log_download(const Device &device, [[maybe_unused]] std::size_t scalars) {
  if (device.is_gpu()) SG_PETSC(PetscLogGpuToCpu(static_cast<double>(scalars * sizeof(Scalar))));
}

}  // namespace shellgraph
