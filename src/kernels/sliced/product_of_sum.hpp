// The rows of A (x + factor · y), for a matrix without ghost columns. The sum is formed where it is read.
#pragma once

#include "kernels/sliced/sparse_product.hpp"

namespace shellgraph {

struct ProductOfSum : SparseProduct {
  const Scalar *factor;  // In the device's memory.
  const Scalar *y;

  SG_HD Scalar entry_of_x(Index row, Index offset) const {
    return offset == no_entry ? Scalar(0) : x[row + offset] + *factor * y[row + offset];
  }

  template <class Visit>
  void visit_on_host(const Visit &visit) const {
    multiply_on_host(*this, visit);
  }

#ifdef __CUDACC__
  __device__ void gather(Index row, const Index (&offsets)[batch], Scalar (&entries)[batch]) const {
    const Scalar weight = *factor;
#pragma unroll
    for (int k = 0; k < batch; ++k)
      entries[k] = offsets[k] == no_entry ? Scalar(0) : x[row + offsets[k]] + weight * y[row + offsets[k]];
  }

  template <class Visit>
  __device__ bool visit_on_gpu(Guard guard, const Visit &visit) const {
    return multiply_on_gpu(*this, guard, visit);
  }
#endif
};

}  // namespace shellgraph
