// The explicit inverse of a small sparse matrix, by elimination on the device.
#pragma once

#include "kernels/pattern.hpp"

namespace shellgraph {

class GaussJordan {
 public:
  GaussJordan(const DevicePtr &device, Index size);

  Index size() const { return size_; }

  // The matrix is in the device's memory. This waits, and says whether the inverse is accurate. There are no exchanges
  // of rows, so it is not if a pivot is at most `smallest_pivot`, nor if the matrix is nearly singular.
  bool invert(CsrPattern matrix, const Scalar *values, Real smallest_pivot);

  // The rows from `first` to before `last`, in the two parts that make_dense_rows() expects.
  struct Rows {
    Buffer<Scalar> owned, ghost;
  };
  Rows rows(Index first, Index last, bool transposed) const;

 private:
  DevicePtr device_;
  Index size_;
  Buffer<Scalar> entries_;  // By rows.
  Buffer<Scalar> crosses_;  // The pivot's row and column, for this step and for the next.
};

}  // namespace shellgraph
