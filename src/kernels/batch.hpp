// Runs several recordings of one program in step, as for the columns of a block of right-hand sides.
//
// Each step of the batch is one launch, with a row of the grid for each member. The members go through a matrix at the
// same time, so it comes from memory once. Each keeps its own conditions, and a loop goes on while any member's does.
#pragma once

#include "runtime/program.hpp"

namespace shellgraph {

// The members must have the same steps, and be able to join a batch. They must outlive it.
void record_batch(Program &batch, const std::vector<const Program *> &members);

}  // namespace shellgraph
