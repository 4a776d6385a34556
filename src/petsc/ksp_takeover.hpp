// Wraps every KSP type, so that a solve that is asked for runs as a recorded program.
#pragma once

#include <petscksp.h>

#include "runtime/stream.hpp"

namespace shellgraph {

void wrap_ksp_types();
void solve_async(KSP ksp, Vec b, Vec x, StreamView stream);
void wait_for_solve(KSP ksp);

}  // namespace shellgraph
