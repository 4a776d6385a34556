// A short cut through the set-up of a recorded Chebyshev smoother, for new matrix values.
//
// PETSc would make its work vectors anew, and fill one of them with the same noise as last time. Only the estimate of
// the eigenvalues has to be repeated.
#pragma once

#include <petscksp.h>

#include <functional>

#include "petsc/base/objects.hpp"

namespace shellgraph {

// Collective. Calls `stock_set_up` unless the short cut applies.
void set_up_chebyshev(KSP ksp, const std::function<void()> &stock_set_up);

}  // namespace shellgraph
