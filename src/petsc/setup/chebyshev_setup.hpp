// The set-up of a recorded Chebyshev smoother, for new matrix values.
//
// It estimates eigenvalues with a short solve, which can be recorded too, with the smoother's operators. That is all
// that has to be repeated: PETSc would also make its work vectors anew, and fill one with the same noise as last time.
#pragma once

#include <petscksp.h>

#include <functional>
#include <optional>

#include "petsc/base/options.hpp"

namespace shellgraph {

// For the next estimate only. The options are those of the solve around the smoother.
void offer_to_estimate(KSP smoother, const Options &options);
// Nothing unless `ksp` is the smoother's estimator, and the offer still holds.
std::optional<Options> take_offer_to_estimate(KSP smoother, KSP ksp);
// Whether the function above has found the solver to be an estimator.
bool is_eigenvalue_estimate(KSP ksp);
void note_eigenvalue_estimate(KSP ksp);
// Whether it is a Chebyshev solver that estimates its bounds at each set-up.
bool estimates_eigenvalues(KSP smoother);

// Collective. Calls `stock_set_up` unless the short cut applies.
void set_up_chebyshev(KSP ksp, const std::function<void()> &stock_set_up);

}  // namespace shellgraph
