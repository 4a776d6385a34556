// The range for Chebyshev's smoother with l1-Jacobi, which needs no estimate: no eigenvalue's magnitude exceeds 1.
//
// Chebyshev's polynomial is small on an ellipse whose foci are the range's ends. A matrix that is not symmetric has
// complex eigenvalues, so its ellipse must be rounder, and its range shorter. In the limit, that is Richardson's
// iteration.
#pragma once

#include "preconditioners/algebraic/coarsener.hpp"

namespace shellgraph {

// Collective.
Spectrum l1_smoothing_range(const Communicator &ranks, LevelMatrix matrix);

}  // namespace shellgraph
