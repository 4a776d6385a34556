// The arrays of PETSc's dense matrices.
#pragma once

#include "petsc/base/objects.hpp"
#include "runtime/device.hpp"

namespace shellgraph {

// Whether the device's kernels can use the matrix in place.
bool is_dense_on_gpu(const Device &device, Mat D);
// The distance between its columns.
std::size_t stride_of(Mat D);

// These give an array back at once, so that an error cannot leave it checked out. It stays valid.
const Scalar *dense_array_to_read(Mat D, bool on_gpu);
Scalar *dense_array_to_write(Mat D, bool on_gpu, bool keeps_values);

}  // namespace shellgraph
