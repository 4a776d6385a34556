// Times the application's assemblies: from a matrix's first entry to the end of MatAssemblyEnd(), with whatever
// computes the entries in between.
#pragma once

#include <optional>

namespace shellgraph {

void start_assembly_clock();
// Nothing if the clock has not been started.
std::optional<double> seconds_in_assemblies();

}  // namespace shellgraph
