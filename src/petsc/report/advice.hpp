// The change of options that would gain a solver most.
#pragma once

#include <optional>

#include "petsc/base/solver_logs.hpp"

namespace shellgraph {

struct Advice {
  std::string option, reason;
};

// Nothing unless some option bears on a quarter of the solver's time.
std::optional<Advice> advice_for(const SolverLog &log);

}  // namespace shellgraph
