#include <numeric>

#include "kernels/checksum.hpp"
#include "kernels/launch.hpp"
#include "runtime/hash.hpp"

#ifdef __CUDACC__
#include <cub/block/block_reduce.cuh>
#endif

namespace shellgraph {
namespace {

using Word = std::conditional_t<sizeof(Real) == 4, std::uint32_t, std::uint64_t>;

#ifdef __CUDACC__
__global__ void __launch_bounds__(block_size)
    checksum_kernel(Guard /*none*/, const Word *words, std::size_t size, std::uint64_t *parts) {
  using Reduce = cub::BlockReduce<std::uint64_t, block_size>;
  __shared__ Reduce::TempStorage storage;
  std::uint64_t sum = 0;
#pragma unroll 4
  for (std::size_t i = blockIdx.x * block_size + threadIdx.x; i < size; i += gridDim.x * block_size) {
    sum += Hash::mix(Hash::mix(0, i), words[i]);
  }
  sum = Reduce(storage).Sum(sum);
  if (threadIdx.x == 0) parts[blockIdx.x] = sum;
}
#endif

}  // namespace

Checksum::Checksum(const DevicePtr &device)
    : device_(device), parts_(device, std::size_t{4} * device->multiprocessors(), Memory::mapped) {}

std::uint64_t Checksum::of(const Scalar *values, std::size_t size) const {
#ifdef __CUDACC__
  if (device_->is_gpu() && size > 0) {
    const std::size_t words = size * reals_per_scalar;
    const std::size_t blocks = smaller(divide_up<std::size_t>(words, 4 * block_size), parts_.size());
    launch_kernel({device_->stream(), {}}, checksum_kernel, static_cast<unsigned>(blocks), block_size,
                  reinterpret_cast<const Word *>(values), words, parts_.data());
    device_->wait();
    return std::accumulate(parts_.data(), parts_.data() + blocks, std::uint64_t{0});
  }
#endif
  return Hash().add_bytes(values, size * sizeof(Scalar)).value();
}

}  // namespace shellgraph
