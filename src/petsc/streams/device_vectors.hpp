// Moving data between PETSc's vectors and the device's memory, in the right order with other GPU work.
#pragma once

#include "petsc/base/vectors.hpp"
#include "runtime/device.hpp"

namespace shellgraph {

// Whether the device's kernels can use the vector in place.
bool is_on_gpu(const Device &device, Vec v);

// Both wait for the copy.
void copy_from_vec(const Device &device, Vec from, Scalar *to);
void copy_to_vec(const Device &device, const Scalar *from, Vec to);

// Gives the vector's array if the device can use it in place, and otherwise null. It is valid while the vector lives.
const Scalar *array_to_read(const Device &device, Vec v);
// This also tells PETSc that the array has changed, so call it again after writing.
Scalar *array_to_write(const Device &device, Vec v, bool keeps_values);

// Makes later work on a blocking stream follow the work that PETSc has queued.
void follow_petsc(StreamView stream);
// The other way round: makes PETSc's later work follow what is on the stream.
void let_petsc_follow(StreamView stream);
// Makes later work on the stream wait for all that PETSc's own next operation would wait for, which includes the
// application's blocking streams.
void follow_application(StreamView stream);

}  // namespace shellgraph
