// Moves a method's frame, and a block's part of the matrix, between global and shared memory.
#pragma once

#include "solvers/resident/plan.hpp"

#ifdef __CUDACC__
namespace shellgraph {

// For all threads of a block.
template <class T>
__device__ void copy_in_block(const T *from, T *to, Index count) {
  for (Index k = threadIdx.x; k < count; k += blockDim.x) to[k] = from[k];
}

template <class T>
__device__ void copy_words_in_block(const T *from, T *to, int count = 1) {
  static_assert(alignof(T) % sizeof(int) == 0);
  copy_in_block(reinterpret_cast<const int *>(from), reinterpret_cast<int *>(to), count * sizeof(T) / sizeof(int));
}

// Copies what the frame lists, in one direction, and points the frame at the shared copies.
class FrameMover : Placement {
 public:
  __device__ FrameMover(const ResidentPlan &plan, char *memory, Cut first, Cut end, Flow direction)
      : Placement(plan.room_for_frame, plan.most_rows),
        memory_(memory),
        first_row_(first.row),
        rows_(end.row - first.row),
        direction_(direction) {}

  // All blocks have the same scalars, so only the first gives them back.
  template <class T>
  __device__ void scalars(T *&array, int count) {
    T *copy = claimed<T>(count);
    if (direction_ == flows_in) copy_words_in_block(array, copy, count);
    if (direction_ == flows_out && blockIdx.x == 0) copy_words_in_block(copy, array, count);
    array = copy;
  }

  template <class T>
  __device__ void rows(T *&vector, Flow flow) {
    Scalar *copy = vector ? claimed<Scalar>(most_rows_) : nullptr;
    if (!copy) return;
    move(const_cast<Scalar *>(vector), copy, flow);
    vector = copy - first_row_;
  }

  __device__ void basis(VectorSet &set) {
    Scalar *copy = claimed<Scalar>(most_rows_ * set.capacity);
    for (int k = 0; k < set.capacity; ++k) move(set[k], copy + k * most_rows_, flows_out);
    set.first = copy - first_row_;
    set.stride = most_rows_;
  }

 private:
  template <class T>
  __device__ T *claimed(std::size_t count) {
    char *place = memory_ + used_;
    return claim(count * sizeof(T)) ? reinterpret_cast<T *>(place) : nullptr;
  }

  __device__ void move(Scalar *whole, Scalar *copy, Flow flow) const {
    if ((flow & direction_) == flows_in) copy_in_block(whole + first_row_, copy, rows_);
    if ((flow & direction_) == flows_out) copy_in_block(copy, whole + first_row_, rows_);
  }

  char *memory_;
  Index first_row_, rows_;
  Flow direction_;
};

// A block's slices in its shared memory, as a matrix of their own. Each has room for the widest.
__device__ inline SlicedView kept_matrix(const ResidentPlan &plan, char *memory) {
  auto *slices = reinterpret_cast<Slice *>(memory);
  auto *values = reinterpret_cast<Scalar *>(slices + plan.most_slices);
  auto *offsets = reinterpret_cast<Index *>(values + plan.most_slices * plan.widest_slice * warp_size);
  return {slices, plan.most_slices, plan.product.matrix.rows, plan.product.matrix.owned_columns, values, offsets, {}};
}

__device__ inline void keep_matrix(const ResidentPlan &plan, char *memory, Cut first, Cut end) {
  const SlicedView &whole = plan.product.matrix, kept = kept_matrix(plan, memory);
  const int lane = threadIdx.x % warp_size;
  for (Index s = threadIdx.x / warp_size; s < end.slice - first.slice; s += blockDim.x / warp_size) {
    Slice slice = whole.slices[first.slice + s];
    const Scalar *values = whole.values + std::size_t{slice.first_value} * warp_size + lane;
    const Index *offsets = whole.offsets + std::size_t{slice.first_offset} * warp_size + lane;
    slice.first_value = slice.first_offset = s * plan.widest_slice;
    if (lane == 0) const_cast<Slice &>(kept.slices[s]) = slice;
    const Index to = slice.first_value * warp_size + lane;
#pragma unroll 8
    for (Index at = 0; at < slice.width * warp_size; at += warp_size) {
      const_cast<Scalar &>(kept.values[to + at]) = values[at];
      const_cast<Index &>(kept.offsets[to + at]) = offsets[at];
    }
  }
}

}  // namespace shellgraph
#endif
