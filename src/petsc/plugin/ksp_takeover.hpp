// Wraps the constructors of all KSP types, and takes over their solve.
#pragma once

namespace shellgraph {

// Solvers that exist already are taken over at their next set-up or solve.
void wrap_ksp_types(bool may_have_solvers);

}  // namespace shellgraph
