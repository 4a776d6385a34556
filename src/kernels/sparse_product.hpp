// The rows of A x as a source for `for_rows` and reductions, so that what follows a product is fused into it.
#pragma once

#include "kernels/reduction.hpp"
#include "kernels/sliced_matrix.hpp"

namespace shellgraph {

struct SparseProduct {
  // Leaves the compiler enough registers to have a lane's loads of x all in flight together.
  static constexpr int fewest_resident_blocks = sizeof(Scalar) > 8 ? 2 : 4;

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
  // One lane's share of a slice. Making it starts the loads that do not depend on x.
  class Share {
   public:
    __device__ Share(const SlicedView &matrix, Index index) {
      const int lane = threadIdx.x % warp_size;
      const Slice slice = index < matrix.slice_count ? matrix.slices[index] : Slice{0, 0, matrix.rows, 0, 0};
      values_ = matrix.values + std::size_t{slice.first_value} * warp_size + lane;
      offsets_ = matrix.offsets + std::size_t{slice.first_offset} * warp_size + lane;
      left_ = slice.width;
      lanes_ = 1 << slice.log_lanes;
      row = slice.first_row + (lane >> slice.log_lanes);
      leads_row = (lane & (lanes_ - 1)) == 0 && row < matrix.rows;
      load_batch();
    }

    __device__ Scalar row_sum(const SparseProduct &product) {
      Scalar sum = 0;
      for (;; values_ += batch * warp_size, offsets_ += batch * warp_size, load_batch()) {
        Scalar entry[batch];
#pragma unroll
        for (int k = 0; k < batch; ++k) entry[k] = product.entry_of_x(row, offset_[k]);
#pragma unroll
        for (int k = 0; k < batch; ++k) sum += value_[k] * entry[k];
        if ((left_ -= batch) <= 0) return sum_over_lanes(sum, lanes_);
      }
    }

    Index row;
    bool leads_row;

   private:
    static constexpr int batch = 8;  // Loads in flight a lane.

    __device__ void load_batch() {
#pragma unroll
      for (int k = 0; k < batch; ++k) {
        offset_[k] = k < left_ ? __ldg(offsets_ + k * warp_size) : no_entry;
        value_[k] = k < left_ ? values_[k * warp_size] : Scalar(0);
      }
    }

    const Scalar *values_;
    const Index *offsets_;
    int left_, lanes_;
    Index offset_[batch];
    Scalar value_[batch];
  };

  template <class Visit>
  __device__ bool visit_on_gpu(Guard guard, const Visit &visit) const {
    constexpr int warps = block_size / warp_size;
    Index index = blockIdx.x * warps + threadIdx.x / warp_size;
    Share share(matrix, index);
    await_previous_kernel();
    const std::uint32_t failed = guard.load();
    for (;; share = Share(matrix, index)) {
      const Scalar sum = share.row_sum(*this);
      if (!guard.open_given(failed)) return false;
      if (share.leads_row) visit(share.row, sum);
      if ((index += gridDim.x * warps) >= matrix.slice_count) return true;
    }
  }
#endif
};

}  // namespace shellgraph
