// The devices and communicators that all objects share.
#pragma once

#include "petsc/options.hpp"

namespace shellgraph {

// Makes the GPU that PETSc chose for this rank current.
void select_gpu();
// Whether one of the application's blocking streams is capturing.
bool application_is_capturing();
DevicePtr device_for(Backend backend);
// Collective. `comm` is a PETSc object's.
CommunicatorPtr communicator_for(MPI_Comm comm, const Options &options);
std::size_t memory_in_use();
void release_devices();

// Whether PETSc can make CUDA vectors here.
bool has_device_vectors();
bool cuda_has_started();
// Unlike gpu_available(), this does not load the driver, which takes longer than many a solve.
bool may_have_gpu();
// PETSc aborts when it first uses a GPU with an MPI that is not GPU-aware, unless it is told. This tells it.
void allow_plain_mpi();

}  // namespace shellgraph
