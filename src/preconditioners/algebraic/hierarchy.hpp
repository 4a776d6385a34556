// The levels of an algebraic multigrid, built and kept on the device. Once a level has few rows for each rank, it is
// gathered on fewer ranks.
#pragma once

#include <deque>
#include <functional>

#include "operators/algebra/distributed.hpp"
#include "operators/sparse/long_rows.hpp"
#include "preconditioners/algebraic/coarsener.hpp"

namespace shellgraph {

struct LevelLimits {
  std::size_t most_levels = 25;
  std::int64_t coarse_limit = 50;
  std::int64_t largest_direct_size = INT64_MAX;  // A coarsest level with more rows is only smoothed.
  std::int64_t fewest_rows_a_rank = 1000;
  bool gathers_coarsest_level = true;
};

// All is collective, and must be called inside together().
class Hierarchy {
 public:
  // The way down from one level to the next.
  struct Coarsening {
    DistributedMatrix interpolation, coarse;
    Buffer<Scalar> restriction_values;
    SplitOperator interpolation_operator, restriction_operator, coarse_operator;  // Only a smoothed level has the last.
    std::optional<GalerkinProduct> product;
  };

  Hierarchy(CommunicatorPtr ranks, LevelMatrix finest, std::unique_ptr<Coarsener> coarsener, LevelLimits limits);

  // For new values in the same pattern. The function queues the kernels that renew the coarse matrices and the
  // smoothers' scalings, in place; the interpolations stay as they are. On one rank, it neither allocates nor waits.
  std::function<void()> record_update(LevelMatrix finest);
  // The smoothers' ranges, after an update.
  void estimate_again(LevelMatrix finest);

  const CommunicatorPtr &ranks() const { return ranks_; }
  // The finest comes first. There are none if the matrix cannot be coarsened.
  const std::deque<Coarsening> &coarsenings() const { return coarsenings_; }
  // One for each level that is smoothed, from the finest on.
  const std::vector<Smoothing> &smoothings() const { return smoothings_; }
  Index coarse_block_size() const { return coarsener_->block_size(); }

 private:
  bool coarsen(LevelMatrix fine);
  LevelMatrix matrix_on(std::size_t level, LevelMatrix finest) const;
  void multiply(Coarsening &step, const Scalar *fine_values, Scalar *room_for_a_p) const;

  CommunicatorPtr ranks_;
  std::unique_ptr<Coarsener> coarsener_;
  LevelLimits limits_;
  std::deque<Coarsening> coarsenings_;
  std::vector<Smoothing> smoothings_;
};

}  // namespace shellgraph
