// Working with an MPI that is not GPU-aware.
#pragma once

namespace shellgraph {

// PETSc aborts when it first uses a GPU with such an MPI, unless it is given -use_gpu_aware_mpi 0. This implies that
// option. Call it when the plugin is asked for.
void allow_plain_mpi();

}  // namespace shellgraph
