#include "petsc/pc/direct_inverse.hpp"

#include "petsc/internals/solver.hpp"
#include "petsc/pc/factorization.hpp"
#include "petsc/reading/device_copy.hpp"
#include "petsc/reading/stand_in.hpp"

namespace shellgraph {

// The other kinds of shift depend on the pivots' signs or on their rows. PETSc eliminates in another order, so ours
// must be well clear of what it takes for zero.
bool DirectInverse::invert(Mat A, MatFactorShiftType shift, Real zero_pivot) {
  constexpr Real clearance = 1000;
  if (!is_aij(A) || row_layout(A)->n != inverse_.size() || (shift != MAT_SHIFT_NONE && shift != MAT_SHIFT_INBLOCKS))
    return false;
  DeviceCopy block(device_, AijBlock(A));
  const CsrPattern pattern = block.view();
  return inverse_.invert(pattern, block.values(), clearance * zero_pivot);
}

bool DirectInverse::follow(PC pc) {
  Mat factor = has_type(pc, {PCLU}) ? readable_factor_of(pc) : nullptr;
  if (!factor) return false;
  const bool is_current =
      stand_in_ahead_of(factor) == this ||
      (!lags_behind_matrix(pc) &&
       invert(preconditioning_matrix_of(pc), get(PCFactorGetShiftType, pc), get(PCFactorGetZeroPivot, pc)));
  if (is_current) offer_to_factor(factor, shared_from_this());
  return is_current;
}

bool DirectInverse::factor(Mat A, const MatFactorInfo &settings) {
  return try_in_place_of_petsc(*device_, [&] {
    if (!invert(A, static_cast<MatFactorShiftType>(static_cast<int>(settings.shifttype)), settings.zeropivot))
      return false;
    const AijBlock matrix(A);
    DeviceCopy block(device_, matrix);
    spare_matrix_.resemble(A, block.structure());
    if (factored_values_.size() != matrix.entries()) factored_values_ = Buffer<Scalar>(device_, matrix.entries());
    device_->start_copy(factored_values_.data(), block.values(), matrix.entries() * sizeof(Scalar), device_->stream());
    return true;
  });
}

}  // namespace shellgraph
