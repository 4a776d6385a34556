// The explicit inverse of a small matrix that PETSc would solve with LU. It is found on the device, from the matrix
// itself, so PETSc's factorization of new values can be postponed.
#pragma once

#include "operators/sparse/sparse.hpp"
#include "petsc/setup/device_setup.hpp"
#include "preconditioners/inverses/gauss_jordan.hpp"

namespace shellgraph {

class DirectInverse final : public DeviceSetUp {
 public:
  DirectInverse(const DevicePtr &device, PC pc, Index size)
      : DeviceSetUp(device), pc_(pc), pc_id_(id_of(pc)), inverse_(std::make_shared<GaussJordan>(device, size)) {}

  bool serves(const DevicePtr &other, PC pc, PetscInt size) const {
    return other == device() && id_of(pc) == pc_id_ && size == inverse_->size();
  }
  // Brings the inverse up to date with the preconditioner, which has been set up. False if the result might not be
  // what its factors give, as for a singular matrix.
  bool follow();
  // Copies this rank's rows of the inverse into an operator from make_dense_rows().
  Update record_copy(const std::shared_ptr<SparseOperator> &rows, const StackedNumbering &numbering,
                     bool transposed) const;

  Update record(Destination destination) override;
  bool reads_level_on_device() const override { return true; }
  bool has_succeeded() override { return inverse_->has_succeeded(); }
  void catch_up() override;

 private:
  Update record_inversion(Destination destination);

  PC pc_;
  PetscObjectId pc_id_;
  std::shared_ptr<GaussJordan> inverse_;
  std::shared_ptr<Buffer<Scalar>> inverted_values_;
};

}  // namespace shellgraph
