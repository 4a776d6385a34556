// Estimates the extreme eigenvalues of D^-1 A, where D is the diagonal of A, by a few steps of Lanczos's method.
// If those show that A is not symmetric, Arnoldi's method estimates the extreme singular values instead, as in GAMG.
#pragma once

#include "preconditioners/algebraic/coarsener.hpp"

namespace shellgraph {

// Collective. `inverse_diagonal` is in the device's memory, and has no zeros. Both ends lie inside the true range.
Spectrum estimate_spectrum(const CommunicatorPtr &ranks, const Operator &matrix, const Scalar *inverse_diagonal,
                           int steps);

// D^-1 A times a fixed random vector, which shows a change of any row.
Buffer<Scalar> sample_of_scaled(const DevicePtr &device, LevelMatrix matrix, const Scalar *inverse_diagonal);

}  // namespace shellgraph
