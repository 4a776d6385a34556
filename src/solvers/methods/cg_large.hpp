// Conjugate gradients with a diagonal preconditioner, for vectors that do not fit in the cache. The arithmetic is that
// of cg_steps.hpp, arranged to move fewer bytes:
//
// - Only the preconditioned residual z is stored, and a division gives r back.
// - The directions take turns in two vectors. So x is updated only in every other iteration, with two steps at once.
// - A matrix with short rows forms the new direction inside its product, which spares a pass.
#pragma once

#include "solvers/solve.hpp"

namespace shellgraph {

// Whether the solve is large and long enough, and nothing needs r or x before its end.
bool suits_large_cg(const Solve &solve);

// Starts from the residual in r, and overwrites it with z.
void record_large_cg(const Solve &solve, Scalar *r);

}  // namespace shellgraph
