// A direct solver for a distributed matrix. The first rank does the work, and all ranks learn the outcome.
#pragma once

#include <optional>

#include "petsc/direct/analysis.hpp"
#include "petsc/direct/gathering.hpp"

namespace shellgraph {

// This rank's rows of some vectors.
template <class Number>
struct Columns {
  PetscLayout layout;
  Number *first;
  std::size_t stride;
};

// Whether the application is capturing a graph, which cuDSS would spoil, since it allocates and waits.
bool must_spare_capture();

class GatheredSolver {
 public:
  // Known on all ranks.
  struct Summary {
    std::int64_t entries = 0;
    std::int64_t negative_pivots = -1;  // Negative if unknown.
    std::int64_t factorizations = 0;    // That the analysis has served, also for earlier matrices.
  };

  // These are collective, and give the cause if they cannot be done. The matrix is AIJ.
  std::string factor(Mat A, const DirectSettings &settings);
  // The two may be the same.
  std::string solve(Columns<const Scalar> b, Columns<Scalar> x, int columns);

  const Summary &summary() const { return summary_; }
  // Null except on the first rank.
  std::shared_ptr<DirectSolver> solver() const { return analysed_ ? analysed_->solver() : nullptr; }
  // Frees the factors, and keeps them out of the cache.
  void discard();

 private:
  bool factor_again(MPI_Comm comm, GatheredRows &rows, const Options &options);
  void summarize();

  std::optional<AnalysedPattern> analysed_;
  std::optional<std::uint64_t> own_pattern_;
  std::vector<Scalar> values_, vector_;
  Summary summary_;
};

}  // namespace shellgraph
