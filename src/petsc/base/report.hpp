// What the plugin tells the user: counters, the causes of fallbacks, notices, and events for the profilers.
#pragma once

#include <petscshellgraph.h>

#include <string>

#include "petsc/base/options.hpp"
#include "runtime/executor.hpp"

namespace shellgraph {

void start_report();
void view_report(PetscViewer viewer);

ShellGraphCounters &counters();
void count(Executor::Change change);
void note_backend(Backend backend);

// `what` names the kind, such as "host step" or "stock solve". Each text is kept once.
void note_cause(const char *what, const std::string &cause);
// Notes the cause of a fallback for the view. Under -shellgraph_strict it throws an error instead.
void note_fallback(const Options &options, const char *what, const std::string &cause);
// Prints a line to standard error, once, from the communicator's first rank.
void notice(MPI_Comm comm, const std::string &text);

// An event in -log_view and a range in NVTX.
class Phase {
 public:
  enum Kind { record, update, replay };

  Phase(Kind kind, PetscObject subject);
  Phase(const Phase &) = delete;
  Phase &operator=(const Phase &) = delete;
  ~Phase();

 private:
  Kind kind_;
  PetscObject subject_;
};

// Adds the time for which it lives to one of the view's totals. One inside another takes its time from that one's.
class Stopwatch {
 public:
  enum Total { solves, gamg_aggregation };

  explicit Stopwatch(Total total);
  Stopwatch(const Stopwatch &) = delete;
  Stopwatch &operator=(const Stopwatch &) = delete;
  ~Stopwatch();

 private:
  Total total_;
  double start_;
};

void log_flops(const Device &device, double flops);
void log_upload(const Device &device, std::size_t scalars);
void log_download(const Device &device, std::size_t scalars);

}  // namespace shellgraph
