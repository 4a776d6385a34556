// What the backend `auto` decides by. Every input is the same on all ranks, so every answer is.
#pragma once

#include <optional>

namespace shellgraph {

// One solve. Sizes are those of the rank with the most.
struct Workload {
  enum class Preconditioner { diagonal, factors, multigrid, on_host };

  Preconditioner preconditioner = Preconditioner::diagonal;
  bool matrix_is_on_host = false;    // It is applied in a host step.
  bool matrix_is_converted = false;  // To AIJ, at each solve.
  bool stock_uses_gpu = false;
  bool has_new_values = true;  // Since this solver's last solve.
  double rows = 0, entries = 0;
  double levels = 0;  // The longest chain of rows that wait for each other in a triangular solve.
  int ranks = 1;
  int ranks_taking_turns = 1;  // On one GPU, without MPS.
  double digits = 5;           // By which the residual must fall.
  double most_iterations = 10000;
  double start_up_seconds = 0;  // Of CUDA, less what earlier solves on the CPU have lost by not paying it.
};

// Chooses between stock PETSc and a recorded solve. The two round differently, so this goes by calibrated rates, which
// give the same choice run after run, and never by the clock.
class CostModel {
 public:
  static constexpr double cuda_start_up_seconds = 0.2;

  struct Choice {
    bool records;
    const char *reason;
  };
  Choice choose(const Workload &work) const;

  // Gives the seconds that a recorded solve would have saved.
  double note_stock_solve(const Workload &work, double iterations);
  void note_recorded_solve(double iterations);

 private:
  std::optional<double> last_iterations_;
  double forgone_seconds_ = 0;
  bool has_recorded_ = false;
};

// Chooses between graphs and the stream for one program. They give the same bits, so this goes by the clock. One graph
// that needs no patching always wins; otherwise each is timed once.
class ReplayChoice {
 public:
  bool uses_stream() const { return stage_ == Stage::trying_stream || stage_ == Stage::stream; }
  const char *reason() const;
  void note_solve(bool was_one_unchanged_graph, double seconds_an_iteration);

 private:
  enum class Stage { cold, graph_untested, trying_stream, graph, stream };

  Stage stage_ = Stage::cold;
  double graph_seconds_ = 0;
};

}  // namespace shellgraph
