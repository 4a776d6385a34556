// The blocks of a team's ranks as one block diagonal matrix, which their owner factors.
#pragma once

#include <optional>

#include "comm/team/team.hpp"
#include "petsc/base/objects.hpp"
#include "petsc/direct/analysis.hpp"

namespace shellgraph {

class JointSolver {
 public:
  // Collective on all ranks of all teams. The blocks are sequential AIJ. Gives the cause if any owner fails.
  std::string factor(const Team &team, const std::vector<Owned<Mat>> &blocks, const DirectSettings &settings);

  // Null except on an owner whose team has rows.
  std::shared_ptr<DirectSolver> solver() const { return analysed_ ? analysed_->solver() : nullptr; }
  // Frees the factors, and keeps them out of the cache.
  void discard();

 private:
  bool factor_again(const Team &team);
  std::string analyse(const Team &team, const std::vector<Owned<Mat>> &blocks, const DirectSettings &settings);

  std::optional<AnalysedPattern> analysed_;
  std::optional<std::uint64_t> own_pattern_;
  std::vector<Scalar> own_values_;
};

}  // namespace shellgraph
