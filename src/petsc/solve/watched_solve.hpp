// A stock solve that can be given up part of the way through, and started again as a recorded one.
#pragma once

#include <petscksp.h>

#include <functional>
#include <vector>

namespace shellgraph {

// Whether anything outside this KSP's own solve could tell that it had been started twice.
bool would_notice_restart(KSP ksp);

// Is given the residual norms so far, one for each iteration, and the norm at which the solve would converge.
using GiveUpRule = std::function<bool(const std::vector<double> &norms, double target)>;

// Calls `solve`, and says whether the rule has stopped it. If so, the KSP and the guess are as they were before.
bool solve_or_give_up(KSP ksp, const std::function<void()> &solve, const GiveUpRule &gives_up);

}  // namespace shellgraph
