// Smoothed aggregation. Its smoother is scaled by the matrix's diagonal.
#pragma once

#include "preconditioners/aggregation/prolongator.hpp"

namespace shellgraph {

struct AggregationSettings {
  std::vector<Real> thresholds;  // See StrengthGraph. There is one for each level that there may be.
  int aggressive_levels = 1, aggressive_distance = 2;
  int smoothing_steps = 1;
  int estimate_steps = 10;
  Spectrum given_spectrum;  // If it is not zero, nothing is estimated for the first values, as in GAMG.
};

std::unique_ptr<Coarsener> make_aggregation(CommunicatorPtr ranks, NearNullSpace space, AggregationSettings settings);

}  // namespace shellgraph
