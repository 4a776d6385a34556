// A matrix in the device's memory, in the format that suits the PETSc matrix that it takes its values from.
#pragma once

#include "operators/sparse/blocked.hpp"
#include "operators/sparse/long_rows.hpp"
#include "operators/sparse/symmetric_storage.hpp"
#include "operators/sparse/transposition.hpp"
#include "petsc/reading/aij.hpp"

namespace shellgraph {

class DeviceMatrix {
 public:
  // Whether it can take the arrays of this matrix as they are.
  static bool can_read(Mat A, bool transposed);

  // Collective.
  DeviceMatrix(const CommunicatorPtr &ranks, AijRows &rows, bool transposed);
  // Collective. For this rank's diagonal block alone, of an AIJ or a BAIJ matrix.
  DeviceMatrix(const CommunicatorPtr &ranks, AijBlock &block);

  // From a matrix with the constructor's pattern.
  void set_values(const AijBlock &owned, const AijBlock &ghost = AijBlock(nullptr));
  OperatorPtr op() const { return blocked_ ? OperatorPtr(blocked_) : plain_.whole; }

 private:
  void make_operator(const CommunicatorPtr &ranks, const SparsePattern &pattern, Index block_size);

  DevicePtr device_;
  std::unique_ptr<SymmetricStorage> symmetric_;
  std::unique_ptr<Transposition> transposition_;
  SplitOperator plain_;
  std::shared_ptr<BlockedOperator> blocked_;
};

}  // namespace shellgraph
