// Sums over one rank's rows, in a fixed order. The block that finishes last adds up the blocks' sums and passes them
// to a `tail`, so no second kernel is needed. A tail is called by a whole team: tail(team, sums, count).
#pragma once

#include "kernels/launch.hpp"

namespace shellgraph {

// How many of a varying number of sums one thread carries.
constexpr int sums_per_group = 8;

struct ReductionSpace {
  Scalar *block_sums;
  unsigned *finished_blocks;
  Scalar *sums;
};

// A reduction may be split over two launches. These are the blocks of the other one.
struct OtherBlocks {
  int before = 0;
  int after = 0;
};

template <class Each>
struct Accumulate {
  const Each &each;
  Scalar *sums;
  SG_HD void operator()(Index i, Scalar value) const { each(i, value, sums); }
};

#ifdef __CUDACC__

template <class Shuffle>
__device__ Scalar shuffle_parts(Scalar value, Shuffle shuffle) {
#ifdef PETSC_USE_COMPLEX
  return {shuffle(value.real()), shuffle(value.imag())};
#else
  return shuffle(value);
#endif
}

// The sum over each aligned group of `lanes` lanes, in all of them.
__device__ inline Scalar sum_over_lanes(Scalar value, int lanes = warp_size) {
  for (int distance = lanes / 2; distance > 0; distance /= 2) {
    value += shuffle_parts(value, [=](Real part) { return __shfl_xor_sync(~0U, part, distance); });
  }
  return value;
}

// Thread k < N gets the block's k-th sum.
template <int N>
__device__ Scalar sum_over_block(const Scalar (&sums)[N]) {
  constexpr int warps = block_size / warp_size;
  __shared__ alignas(Scalar) unsigned char storage[N * warps * sizeof(Scalar)];
  auto *warp_sums = reinterpret_cast<Scalar *>(storage);
#pragma unroll
  for (int k = 0; k < N; ++k) {
    const Scalar sum = sum_over_lanes(sums[k]);
    if (threadIdx.x % warp_size == 0) warp_sums[k * warps + threadIdx.x / warp_size] = sum;
  }
  __syncthreads();
  Scalar total = 0;
  if (threadIdx.x < N) {
    for (int warp = 0; warp < warps; ++warp) total += warp_sums[threadIdx.x * warps + warp];
  }
  return total;
}

// True in the block that arrives last, which then sees what the first warps of all the others wrote.
__device__ inline bool is_last_block(unsigned *finished, unsigned blocks) {
  bool last = false;
  __syncwarp();
  if (threadIdx.x == 0) {
    unsigned earlier = 0;
    asm volatile("atom.acq_rel.gpu.global.inc.u32 %0, [%1], %2;"
                 : "=r"(earlier)
                 : "l"(finished), "r"(blocks - 1)
                 : "memory");
    last = earlier == blocks - 1;
  }
  return __syncthreads_or(last);
}

template <int N, class Rows, class Each, class Tail>
__global__ void __launch_bounds__(block_size)
    reduce_kernel(Guard guard, Rows rows, Each each, Tail tail, ReductionSpace space, OtherBlocks other) {
  if (!begin_kernel(guard)) return;
  Scalar sums[N] = {};
  rows.visit_on_gpu(Accumulate<Each>{each, sums});
  const int blocks = other.before + gridDim.x + other.after;
  Scalar total = sum_over_block(sums);
  if (blocks > 1) {
    if (threadIdx.x < N) space.block_sums[threadIdx.x * blocks + other.before + blockIdx.x] = total;
    if (!is_last_block(space.finished_blocks, blocks)) return;
    Scalar partial[N] = {};
    for (int block = threadIdx.x; block < blocks; block += block_size) {
#pragma unroll
      for (int k = 0; k < N; ++k) partial[k] += space.block_sums[k * blocks + block];
    }
    total = sum_over_block(partial);
  }
  __shared__ alignas(Scalar) unsigned char storage[N * sizeof(Scalar)];
  auto *totals = reinterpret_cast<Scalar *>(storage);
  if (threadIdx.x < N) totals[threadIdx.x] = total;
  __syncthreads();
  tail(Team{static_cast<int>(threadIdx.x), block_size}, totals, N);
}

// Each row of the grid takes one group of sums.
template <class Tail>
__global__ void __launch_bounds__(block_size)
    inner_products_kernel(Guard guard, Index size, const Scalar *vectors, std::size_t stride, const int *count_place,
                          const Scalar *x, Tail tail, ReductionSpace space) {
  if (!begin_kernel(guard)) return;
  const int count = *count_place;
  const int first = blockIdx.y * sums_per_group;
  if (first < count) {
    Scalar sums[sums_per_group] = {};
    for (Index i = blockIdx.x * block_size + threadIdx.x; i < size; i += gridDim.x * block_size) {
      const Scalar xi = x[i];
      Scalar entries[sums_per_group];
#pragma unroll
      for (int k = 0; k < sums_per_group; ++k)
        entries[k] = first + k < count ? vectors[(first + k) * stride + i] : Scalar(0);
#pragma unroll
      for (int k = 0; k < sums_per_group; ++k) sums[k] += conjugate(entries[k]) * xi;
    }
    const Scalar total = sum_over_block(sums);
    if (threadIdx.x < sums_per_group) space.block_sums[(first + threadIdx.x) * gridDim.x + blockIdx.x] = total;
  }
  // Idle blocks take part too: the tail may change the count or the guard, so all must have read them by then.
  if (!is_last_block(space.finished_blocks, gridDim.x * gridDim.y)) return;
  constexpr int lanes = 8;
  for (int base = 0; base < count; base += block_size / lanes) {
    const int k = base + threadIdx.x / lanes;
    Scalar sum = 0;
#pragma unroll 8
    for (int block = threadIdx.x % lanes; block < gridDim.x; block += lanes) {
      sum += k < count ? space.block_sums[k * gridDim.x + block] : Scalar(0);
    }
    sum = sum_over_lanes(sum, lanes);
    if (k < count && threadIdx.x % lanes == 0) space.sums[k] = sum;
  }
  __syncthreads();
  tail(Team{static_cast<int>(threadIdx.x), block_size}, space.sums, count);
}

#endif

inline ReductionSpace new_reduction_space(Program &program, int sums, int blocks) {
  return {program.allocate<Scalar>(static_cast<std::size_t>(sums) * blocks), program.allocate<unsigned>(),
          program.allocate<Scalar>(sums)};
}

// N sums over rows that are visited in one part, or in two with other steps between them.
template <int N, class Rows, class Each, class Tail>
class Reduction {
 public:
  Reduction(Program &program, Rows early, Rows late, Each each, Tail tail)
      : program_(program), early_(early), late_(late), each_(each), tail_(tail) {
#ifdef __CUDACC__
    if (const Device &device = *program.device(); device.is_gpu()) {
      if (early.threads() > 0) early_blocks_ = grid_size<reduce_kernel<N, Rows, Each, Tail>>(device, early.threads());
      late_blocks_ = grid_size<reduce_kernel<N, Rows, Each, Tail>>(device, late.threads());
    }
#endif
    space_ = new_reduction_space(program, N, early_blocks_ + late_blocks_);
  }

  void record_early_part() const {
    if (early_.threads() > 0) record(early_, early_blocks_, {0, late_blocks_});
  }
  void record_late_part() const { record(late_, late_blocks_, {early_blocks_, 0}); }

 private:
  void record(Rows rows, [[maybe_unused]] int blocks, OtherBlocks other) const {
    program_.kernel([=, each = each_, tail = tail_, space = space_](const Launch &launch) {
#ifdef __CUDACC__
      if (launch.stream) {
        return launch_kernel(launch, reduce_kernel<N, Rows, Each, Tail>, blocks, block_size, rows, each, tail, space,
                             other);
      }
#endif
      if (!launch.guard.open()) return;
      rows.visit_on_host(Accumulate<Each>{each, space.sums});
      if (other.after > 0) return;
      tail(Team{}, space.sums, N);
      for (int k = 0; k < N; ++k) space.sums[k] = 0;
    });
  }

  Program &program_;
  Rows early_, late_;
  Each each_;
  Tail tail_;
  int early_blocks_ = 0;
  int late_blocks_ = 1;
  ReductionSpace space_{};
};

// Some vectors of the same size, one after another. How many is read at each replay.
struct VectorSet {
  Index size;
  Scalar *first;
  std::size_t stride;
  const int *count;
  int capacity;

  SG_HD Scalar *operator[](int k) const { return first + k * stride; }
};

// Records the inner products of x with each vector of the set.
template <class Tail>
void local_inner_products(Program &program, VectorSet set, const Scalar *x, Tail tail) {
  const int groups = divide_up(set.capacity, sums_per_group);
  int blocks = 1;
#ifdef __CUDACC__
  if (program.device()->is_gpu())
    blocks = grid_size<inner_products_kernel<Tail>>(*program.device(), divide_up(set.size, 2));
#endif
  const ReductionSpace space = new_reduction_space(program, groups * sums_per_group, blocks);
  program.kernel([=](const Launch &launch) {
#ifdef __CUDACC__
    if (launch.stream) {
      return launch_kernel(launch, inner_products_kernel<Tail>, dim3(blocks, groups), block_size, set.size, set.first,
                           set.stride, set.count, x, tail, space);
    }
#endif
    if (!launch.guard.open()) return;
    for (int k = 0; k < *set.count; ++k) {
      Scalar sum = 0;
      for (Index i = 0; i < set.size; ++i) sum += conjugate(set[k][i]) * x[i];
      space.sums[k] = sum;
    }
    tail(Team{}, space.sums, *set.count);
  });
}

// The i-th entry of the combination of the set's vectors with these weights.
SG_HD inline Scalar combine(const VectorSet &set, const Scalar *weights, Index i) {
  const int count = *set.count;
  Scalar sum = 0;
  for (int first = 0; first < count; first += sums_per_group) {
    Scalar entries[sums_per_group];  // All loads of a group are in flight together.
    for (int k = 0; k < sums_per_group; ++k) entries[k] = first + k < count ? set[first + k][i] : Scalar(0);
    for (int k = 0; k < sums_per_group; ++k) sum += first + k < count ? weights[first + k] * entries[k] : Scalar(0);
  }
  return sum;
}

}  // namespace shellgraph
