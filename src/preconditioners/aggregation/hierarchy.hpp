// The levels of smoothed aggregation, built and kept on the device.
//
// Aggregates do not cross from one rank to another, so finding them takes no communication. Once a level has few rows
// for each rank, it is gathered on fewer ranks, and the next aggregates can then span the old boundaries.
#pragma once

#include <deque>

#include "operators/algebra/distributed.hpp"
#include "operators/sparse/long_rows.hpp"
#include "preconditioners/aggregation/prolongator.hpp"
#include "preconditioners/aggregation/spectrum.hpp"

namespace shellgraph {

struct AggregationSettings {
  std::vector<Real> thresholds;  // See StrengthGraph. There is one for each level that there may be.
  std::int64_t coarse_limit = 50;
  std::int64_t fewest_rows_a_rank = 1000;
  bool gathers_coarsest_level = true;
  int aggressive_levels = 1, aggressive_distance = 2;
  int smoothing_steps = 1;
  int estimate_steps = 10;
  Spectrum given_spectrum;  // If it is not zero, nothing is estimated.
};

// All is collective, and must be called inside together().
class Hierarchy {
 public:
  // A matrix in the device's memory, and its operator.
  struct Borrowed {
    const DistributedPattern &pattern;
    const Scalar *values;
    const Operator &op;
  };

  // The way down from one level to the next.
  struct Coarsening {
    Index block_size = 1;  // Of the coarse level.
    Spectrum spectrum;     // Of the fine level, with Jacobi's scaling.
    DistributedMatrix interpolation, coarse;
    Buffer<Scalar> restriction_values;
    SplitOperator interpolation_operator, restriction_operator, coarse_operator;  // The coarsest level has none.
    std::optional<GalerkinProduct> product;
  };

  // The matrix's columns must ascend in each row.
  Hierarchy(CommunicatorPtr ranks, Borrowed finest, NearNullSpace space, AggregationSettings settings);

  // For new values in the same pattern. The interpolations stay as they are.
  void update(Borrowed finest, bool estimates_again);

  const CommunicatorPtr &ranks() const { return ranks_; }
  // The finest comes first. There are none if the matrix cannot be coarsened.
  const std::deque<Coarsening> &coarsenings() const { return coarsenings_; }

 private:
  bool coarsen(Borrowed fine, NearNullSpace &space);
  Spectrum spectrum_of(Borrowed fine, Buffer<Scalar> &inverse_diagonal) const;
  void multiply(Coarsening &step, const Scalar *fine_values) const;

  CommunicatorPtr ranks_;
  AggregationSettings settings_;
  std::deque<Coarsening> coarsenings_;
};

}  // namespace shellgraph
