// Chebyshev's smoother estimates eigenvalues with a short solve at each set-up. Once the smoother has been recorded,
// its operators are on the device, and that solve can use them too.
#pragma once

#include "petsc/base/options.hpp"

namespace shellgraph {

// It is attached to the preconditioner that the smoother shares with its estimate, and holds for one estimate.
struct EstimateOffer {
  static constexpr const char *key = "shellgraph estimate offer";

  std::optional<Options> options;  // Those of the solve around the smoother.
};

}  // namespace shellgraph
