// l1-Jacobi, and the range for Chebyshev's smoother with it. That needs no estimate, since dividing each row by the sum
// of its magnitudes leaves no eigenvalue above 1.
//
// Chebyshev's polynomial is small on an ellipse whose foci are the range's ends. A matrix that is not symmetric has
// complex eigenvalues, so its ellipse must be rounder, and its range shorter. In the limit, that is Richardson's
// iteration.
#pragma once

#include "preconditioners/algebraic/coarsener.hpp"

namespace shellgraph {

void write_l1_scaling(const Device &device, LevelMatrix matrix, Scalar *scales);
// Collective. A scaling that exists must be up to date.
void prepare_l1_smoothing(const Communicator &ranks, LevelMatrix matrix, Smoothing &smoothing);

}  // namespace shellgraph
