// A row that is too long for a warp hands its older entries to extra rows before it, which form partial sums ahead of
// time. It keeps its latest columns, since those are the ones that it has to wait for.
#pragma once

#include "preconditioners/triangular/triangular_factors.hpp"

namespace shellgraph {

// Leaves no row of a lower triangle longer than `longest_task_row`. Gives the new numbers of the old rows, or nothing
// if they stay the same.
Buffer<Index> split_long_rows(const DevicePtr &device, SourcedRows &triangle);

}  // namespace shellgraph
