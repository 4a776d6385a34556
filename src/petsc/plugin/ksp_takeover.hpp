// Wraps the constructors of all KSP types, and takes over their solve.
#pragma once

namespace shellgraph {

void wrap_ksp_types();

}  // namespace shellgraph
