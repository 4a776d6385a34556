#include "petsc/streams/dense_arrays.hpp"

namespace shellgraph {

bool is_dense_on_gpu(const Device &device, Mat D) {
  return device.is_gpu() && contains(type_of(D), "densecuda") && !get(MatBoundToCPU, D);
}

std::size_t stride_of(Mat D) { return get(MatDenseGetLDA, D); }

const Scalar *dense_array_to_read(Mat D, bool on_gpu) {
  const PetscScalar *array = nullptr;
  SG_PETSC(on_gpu ? MatDenseGetArrayReadAndMemType(D, &array, nullptr) : MatDenseGetArrayRead(D, &array));
  const Scalar *kept = ours(array);
  SG_PETSC((on_gpu ? MatDenseRestoreArrayReadAndMemType : MatDenseRestoreArrayRead)(D, &array));
  return kept;
}

Scalar *dense_array_to_write(Mat D, bool on_gpu, bool keeps_values) {
  if (keeps_values) dense_array_to_read(D, on_gpu);  // Brings them to that place.
  PetscScalar *array = nullptr;
  SG_PETSC(on_gpu ? MatDenseGetArrayWriteAndMemType(D, &array, nullptr) : MatDenseGetArrayWrite(D, &array));
  Scalar *kept = ours(array);
  SG_PETSC((on_gpu ? MatDenseRestoreArrayWriteAndMemType : MatDenseRestoreArrayWrite)(D, &array));
  return kept;
}

}  // namespace shellgraph
