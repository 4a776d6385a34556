#include "petsc/setup/direct_inverse.hpp"

#include "petsc/internals/solver.hpp"
#include "petsc/mat/level_matrix.hpp"
#include "petsc/reading/device_copy.hpp"
#include "petsc/setup/factorization.hpp"
#include "petsc/setup/spare_matrix.hpp"

namespace shellgraph {

// The other kinds of shift depend on the pivots' signs or on their rows. PETSc eliminates in another order, so ours
// must be well clear of what it takes for zero.
Update DirectInverse::record_inversion(Destination destination) {
  constexpr Real clearance = 1000;
  Mat A = preconditioning_matrix_of(pc_);
  if (!has_type(pc_, {PCLU}) || !readable_factor_of(pc_) || !is_aij(A) || row_layout(A)->n != inverse_->size())
    return nullptr;
  const MatFactorShiftType shift = get(PCFactorGetShiftType, pc_);
  if (shift != MAT_SHIFT_NONE && shift != MAT_SHIFT_INBLOCKS) return nullptr;
  const AijBlock matrix(A);
  if (!inverted_values_ || inverted_values_->size() != matrix.entries())
    inverted_values_ = std::make_shared<Buffer<Scalar>>(device(), matrix.entries());
  DeviceCopy block(device(), matrix);
  // The coarsest level of the plugin's multigrid is a host matrix, which a graph cannot renew.
  const DistributedMatrix *level = destination == Destination::callers_graph ? origin_of_level(*device(), A) : nullptr;
  const DevicePattern pattern = level ? level->pattern.local : block.pattern();
  if (static_cast<std::size_t>(pattern.entries()) != matrix.entries()) return nullptr;
  return [device = device(), inverse = inverse_, copy = inverted_values_, pattern,
          values = level ? level->values.data() : block.values(),
          smallest_pivot = clearance * get(PCFactorGetZeroPivot, pc_)] {
    device->start_copy(copy->data(), values, copy->size() * sizeof(Scalar), device->stream());
    inverse->start(pattern.view(), copy->data(), smallest_pivot);
  };
}

bool DirectInverse::follow() {
  if (has_done_latest_set_up(pc_, this)) return true;
  const Update invert = lags_behind_matrix(pc_) ? nullptr : record_inversion(Destination::stream);
  if (invert) invert();
  return invert && has_succeeded();
}

Update DirectInverse::record_copy(const std::shared_ptr<SparseOperator> &rows, const StackedNumbering &numbering,
                                  bool transposed) const {
  const auto room = std::make_shared<GaussJordan::Rows>(
      inverse_->make_rows(local_index(numbering.first()), local_index(numbering.end())));
  return [inverse = inverse_, room, rows, transposed] {
    inverse->write_rows(*room, transposed);
    rows->set_values(room->owned.data(), room->ghost.data());
  };
}

Update DirectInverse::record(Destination destination) {
  const Update invert = record_inversion(destination);
  const bool is_postponed = invert && destination == Destination::stream;
  return !is_postponed || prepare_spare_matrix(device(), pc_, preconditioning_matrix_of(pc_)) ? invert : nullptr;
}

void DirectInverse::catch_up() { set_up_on_spare_matrix(*device(), pc_, *inverted_values_); }

}  // namespace shellgraph
