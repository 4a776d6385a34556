// The rows of A x as a source for `for_rows` and reductions, so that what follows a product is fused into it.
#pragma once

#include "kernels/reduction.hpp"
#include "kernels/sliced_matrix.hpp"

namespace shellgraph {

struct SparseProduct {
  SlicedView matrix;
  const Scalar *x;
  const Scalar *ghosts;

  std::size_t threads() const { return static_cast<std::size_t>(matrix.slice_count) * warp_size; }

  SG_HD Scalar entry_of_x(Index row, Index offset) const {
    if (offset == no_entry) return 0;
    const Index column = row + offset;
    return *(column < matrix.owned_columns ? x + column : ghosts + (column - matrix.owned_columns));
  }

  template <class Visit>
  void visit_on_host(const Visit &visit) const {
    for (Index s = 0; s < matrix.slice_count; ++s) {
      const Slice slice = matrix.slices[s];
      const Scalar *values = matrix.values + std::size_t{slice.first_value} * warp_size;
      const Index *offsets = matrix.offsets + std::size_t{slice.first_offset} * warp_size;
      const Index lanes = 1 << slice.log_lanes;
      for (Index first = 0, row = slice.first_row; first < warp_size && row < matrix.rows; first += lanes, ++row) {
        Scalar sum = 0;
        for (std::size_t at = first; at < std::size_t{slice.width} * warp_size; at += warp_size) {
          for (Index lane = 0; lane < lanes; ++lane) sum += values[at + lane] * entry_of_x(row, offsets[at + lane]);
        }
        visit(row, sum);
      }
    }
  }

#ifdef __CUDACC__
  template <class Visit>
  __device__ void visit_on_gpu(const Visit &visit) const {
    constexpr int warps = block_size / warp_size;
    constexpr int batch = 8;  // Loads in flight a lane.
    const int lane = threadIdx.x % warp_size;
    for (Index s = blockIdx.x * warps + threadIdx.x / warp_size; s < matrix.slice_count; s += gridDim.x * warps) {
      const Slice slice = matrix.slices[s];
      const Scalar *values = matrix.values + std::size_t{slice.first_value} * warp_size + lane;
      const Index *offsets = matrix.offsets + std::size_t{slice.first_offset} * warp_size + lane;
      const int lanes = 1 << slice.log_lanes;
      const Index row = slice.first_row + (lane >> slice.log_lanes);
      Scalar sum = 0;
      for (int left = slice.width; left > 0; left -= batch, values += batch * warp_size, offsets += batch * warp_size) {
        Index offset[batch];
        Scalar value[batch];
#pragma unroll
        for (int k = 0; k < batch; ++k) {
          offset[k] = k < left ? __ldg(offsets + k * warp_size) : no_entry;
          value[k] = k < left ? values[k * warp_size] : Scalar(0);
        }
#pragma unroll
        for (int k = 0; k < batch; ++k) sum += value[k] * entry_of_x(row, offset[k]);
      }
      sum = sum_over_lanes(sum, lanes);
      if ((lane & (lanes - 1)) == 0 && row < matrix.rows) visit(row, sum);
    }
  }
#endif
};

}  // namespace shellgraph
