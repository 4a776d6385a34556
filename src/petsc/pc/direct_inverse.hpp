// The explicit inverse of a small matrix that PETSc would solve with LU. It is found on the device, from the matrix
// itself, so PETSc's factorization of new values can be postponed.
#pragma once

#include "petsc/internals/postponed_factor.hpp"
#include "petsc/pc/spare_matrix.hpp"
#include "petsc/reading/reading.hpp"
#include "preconditioners/inverses/gauss_jordan.hpp"

namespace shellgraph {

class DirectInverse final : public FactorStandIn, public std::enable_shared_from_this<DirectInverse> {
 public:
  DirectInverse(const DevicePtr &device, Index size) : device_(device), inverse_(device, size) {}

  const DevicePtr &device() const { return device_; }
  const GaussJordan &inverse() const { return inverse_; }

  // Brings the inverse up to date with the preconditioner, which has been set up. False if the result might not be
  // what its factors give, as for a singular matrix.
  bool follow(PC pc);

  bool factor(Mat A, const MatFactorInfo &settings) override;
  Mat factored_matrix() override { return spare_matrix_.with_values(*device_, factored_values_); }

 private:
  bool invert(Mat A, MatFactorShiftType shift, Real zero_pivot);

  DevicePtr device_;
  GaussJordan inverse_;
  Buffer<Scalar> factored_values_;
  SpareMatrix spare_matrix_;
};

}  // namespace shellgraph
