// This process's GPU, and the devices that all objects share.
#pragma once

#include <optional>
#include <string>

#include "petsc/base/options.hpp"
#include "petsc/internals/plain_mpi.hpp"

namespace shellgraph {

// Makes this process's GPU current.
void select_gpu();
// Whether one of the application's blocking streams is capturing. This starts CUDA.
bool application_is_capturing();
DevicePtr device_for(Backend backend);
void apply_limits(Device &device, const Options &options);
std::size_t memory_in_use();
void release_devices();

// This does not start CUDA, and may be too hopeful.
bool may_have_gpu();
// This starts CUDA.
bool has_usable_gpu();
// Why there is none.
std::string gpu_problem();
// Whether PETSc can make CUDA vectors here.
bool has_device_vectors();

// PETSc deals the GPUs out to all ranks in turn, so the owners of several teams could get the same one. A process keeps
// its GPU for good, so this has no effect once CUDA has started, nor if an option has chosen the GPU.
void take_gpu_of_team(int gpu);
// PETSc has since started CUDA on another GPU, for the application's own objects.
bool has_lost_gpu_of_team();

// Lets CUDA start beside the program's own work, unless it has started or will not be used. The program cannot end
// before it has started, so this is not for tiny problems.
void start_cuda_in_background();

}  // namespace shellgraph
