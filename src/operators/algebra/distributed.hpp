// Transposes and products of distributed sparse matrices, on the device.
//
// A constructor finds the result's pattern, and `values` computes its values from the operands', all in the device's
// memory. Both are collective, and must be called inside together(), since they may fail on one rank.
#pragma once

#include <optional>

#include "operators/algebra/distributed_pattern.hpp"
#include "operators/algebra/row_transfer.hpp"

namespace shellgraph {

class MatrixTranspose {
 public:
  MatrixTranspose(const CommunicatorPtr &ranks, const DistributedPattern &matrix);

  const DistributedPattern &pattern() const { return pattern_; }
  Buffer<Scalar> values(const Scalar *matrix);
  // On one rank, it neither allocates nor waits.
  void write_values(const Scalar *matrix, Scalar *to);
  // For an owner that has no more use for it.
  void release_pattern() { pattern_ = {}; }

 private:
  DevicePtr device_;
  Rearranged own_;  // The transpose of this rank's rows. Its rows for ghost columns belong to other ranks.
  std::optional<RowTransfer> transfer_;
  Rearranged with_arrivals_;
  DistributedPattern pattern_;
};

class MatrixProduct {
 public:
  MatrixProduct(const CommunicatorPtr &ranks, const DistributedPattern &left, const DistributedPattern &right);

  // Its columns ascend in each row.
  const DistributedPattern &pattern() const { return pattern_; }
  Buffer<Scalar> values(const Scalar *left, const Scalar *right);
  // On one rank, it neither allocates nor waits.
  void write_values(const Scalar *left, const Scalar *right, Scalar *to);

 private:
  DevicePtr device_;
  DevicePattern left_;
  std::optional<RowTransfer> transfer_;
  Rearranged right_;  // With the other ranks' rows that the left factor's ghosts refer to.
  DevicePattern product_;
  DistributedPattern pattern_;  // The same without the ghosts that no entry has.
};

// P' A P.
class GalerkinProduct {
 public:
  GalerkinProduct(const CommunicatorPtr &ranks, const DistributedPattern &a, const DistributedPattern &p)
      : transpose_(ranks, p), a_p_(ranks, a, p), whole_(ranks, transpose_.pattern(), a_p_.pattern()) {}

  MatrixTranspose &transpose() { return transpose_; }
  const DistributedPattern &pattern() const { return whole_.pattern(); }
  Index entries_of_a_p() const { return a_p_.pattern().local.entries(); }
  Buffer<Scalar> values(const Scalar *a, const Scalar *p, const Scalar *p_transposed) {
    return whole_.values(p_transposed, a_p_.values(a, p).data());
  }
  // Room for the intermediate values, and for the result.
  struct Arrays {
    Buffer<Scalar> p_transposed, a_p, result;
  };
  Arrays make_arrays(const DevicePtr &device) const;
  // On one rank, these neither allocate nor wait.
  void write_values(const Scalar *a, const Scalar *p, const Arrays &arrays);
  void write_values(const Scalar *a, const Scalar *p, const Scalar *p_transposed, Scalar *room_for_a_p, Scalar *to);

 private:
  MatrixTranspose transpose_;
  MatrixProduct a_p_, whole_;
};

}  // namespace shellgraph
