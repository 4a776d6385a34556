// Moving data between PETSc's vectors and ours.
#pragma once

#include <petscvec.h>

#include <vector>

#include "petsc/objects.hpp"
#include "runtime/device.hpp"

namespace shellgraph {

Index local_size(Vec v);
PetscInt largest_local_size(PetscLayout layout);
bool is_cuda(Vec v);
// Whether the device's kernels can use the vector in place.
bool is_on_gpu(const Device &device, Vec v);
Owned<Vec> duplicate(Vec v);
// For a vector of ours: an error in a PETSc call leaves its input locked.
void unlock(Vec v);

// Both wait for the copy.
void copy_from_vec(const Device &device, Vec from, Scalar *to);
void copy_to_vec(const Device &device, const Scalar *from, Vec to);

std::vector<Scalar> values_of(Vec v);
void set_values(Vec v, const std::vector<Scalar> &values);

// The vector's array, if the device can use it in place, or else null. It stays valid while the vector lives.
const Scalar *array_to_read(const Device &device, Vec v);
// This also tells PETSc that the array has changed, so call it again after writing.
Scalar *array_to_write(const Device &device, Vec v, bool keeps_values);

// Later work on `stream` follows all that PETSc's own next operation would follow: the work that PETSc has queued, and
// through the legacy stream, that of the application's blocking streams.
void follow_petsc(StreamView stream);

// Different on each rank and for each seed, and the same in each run.
std::vector<Scalar> random_values(Index size, unsigned seed);
// Collective. The largest difference over the largest entry of `expected`. NaN if any entry is not finite.
Real relative_difference(MPI_Comm comm, const std::vector<Scalar> &actual, const std::vector<Scalar> &expected);

}  // namespace shellgraph
