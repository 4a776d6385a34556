// Gets a direct solver for a pattern, on the rank that solves: from the cache, or by ordering and analysing it.
#pragma once

#include <sched.h>

#include "direct/direct_solver.hpp"
#include "petsc/base/options.hpp"
#include "petsc/streams/recording_cache.hpp"

namespace shellgraph {

struct DirectSettings {
  Options options;  // With a backend.
  MatrixKind kind;
  // Whether only speed speaks for this solver. It then refuses patterns that will not gain, or that have failed before.
  bool is_optional;
  bool is_block = false;  // It is to be factored side by side with a preconditioner's other blocks.
};

// The cause, if this rank cannot factor on a GPU. It loads cuDSS, but does not start CUDA.
std::string obstacle_to_gpu_factors();

// It leaves its solver in the cache when it ends.
class AnalysedPattern {
 public:
  // Also factors. The matrix is on the host. Throws Unsolvable.
  AnalysedPattern(const DirectSettings &settings, Index rows, CsrPattern pattern, const Scalar *values,
                  const cpu_set_t &cores);
  AnalysedPattern(const AnalysedPattern &) = delete;
  AnalysedPattern &operator=(const AnalysedPattern &) = delete;
  ~AnalysedPattern();

  const std::shared_ptr<DirectSolver> &solver() const { return solver_; }
  // Keeps the solver out of the cache, since another analysis might do better.
  void discard() { entry_.reset(); }

 private:
  std::shared_ptr<DirectSolver> solver_;
  std::optional<RecordingCache::Entry> entry_;
};

}  // namespace shellgraph
