// A matrix like one that the device has factored, for PETSc to catch up with after the original has moved on.
#pragma once

#include "petsc/base/report.hpp"
#include "petsc/reading/aij.hpp"

namespace shellgraph {

class SpareMatrix {
 public:
  // `structure` must change with the matrix's pattern.
  void resemble(Mat A, std::uint64_t structure) {
    if (matrix_ && structure == structure_ && type_of(matrix_.get()) == type_of(A)) return;
    SG_PETSC(MatDuplicate(A, MAT_DO_NOT_COPY_VALUES, matrix_.out()));
    structure_ = structure;
  }

  Mat with_values(const Device &device, const Buffer<Scalar> &values) const {
    const RelaxedCapture relaxed;
    Mat A = matrix_;
    PetscScalar *array = nullptr;
    SG_PETSC((is_aij(A) ? MatSeqAIJGetArrayWrite : is_baij(A) ? MatSeqBAIJGetArray : MatSeqSBAIJGetArray)(A, &array));
    device.copy(array, values.data(), values.size() * sizeof(Scalar));
    SG_PETSC((is_aij(A)    ? MatSeqAIJRestoreArrayWrite
              : is_baij(A) ? MatSeqBAIJRestoreArray
                           : MatSeqSBAIJRestoreArray)(A, &array));
    log_download(device, values.size());
    return A;
  }

 private:
  Owned<Mat> matrix_;
  std::uint64_t structure_ = 0;
};

}  // namespace shellgraph
