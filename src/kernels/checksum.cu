#include <cstring>
#include <numeric>
#include <type_traits>

#include "kernels/checksum.hpp"
#include "kernels/launch.hpp"
#include "runtime/hash.hpp"

#ifdef __CUDACC__
#include <cub/block/block_reduce.cuh>
#endif

namespace shellgraph {
namespace {

using WordOfReal = std::conditional_t<sizeof(Real) == 4, std::uint32_t, std::uint64_t>;

// The terms are added, so their order does not matter.
SG_HD std::uint64_t term(std::size_t place, std::uint64_t word) { return Hash::mix(place * 0xA0761D6478BD642FU, word); }

template <class Word>
std::uint64_t sum_on_host(const void *array, std::size_t size) {
  std::uint64_t sum = 0;
  for (std::size_t i = 0; i < size; ++i) {
    Word word;
    std::memcpy(&word, static_cast<const char *>(array) + i * sizeof(Word), sizeof(Word));
    sum += term(i, word);
  }
  return sum;
}

#ifdef __CUDACC__
template <class Word>
__global__ void __launch_bounds__(block_size)
    checksum_kernel(Guard /*none*/, const Word *words, std::size_t size, std::uint64_t *parts) {
  using Reduce = cub::BlockReduce<std::uint64_t, block_size>;
  __shared__ typename Reduce::TempStorage storage;
  std::uint64_t sum = 0;
#pragma unroll 4
  for (std::size_t i = blockIdx.x * block_size + threadIdx.x; i < size; i += gridDim.x * block_size)
    sum += term(i, words[i]);
  sum = Reduce(storage).Sum(sum);
  if (threadIdx.x == 0) parts[blockIdx.x] = sum;
}
#endif

template <class Word>
std::uint64_t sum_on_device([[maybe_unused]] const Device &device, [[maybe_unused]] const Buffer<std::uint64_t> &parts,
                            const void *array, std::size_t size) {
#ifdef __CUDACC__
  if (device.is_gpu() && size > 0) {
    const std::size_t blocks = smaller(divide_up<std::size_t>(size, 4 * block_size), parts.size());
    launch_kernel({device.stream(), {}}, checksum_kernel<Word>, static_cast<unsigned>(blocks), block_size,
                  static_cast<const Word *>(array), size, parts.data());
    device.wait();
    return std::accumulate(parts.data(), parts.data() + blocks, std::uint64_t{0});
  }
#endif
  return sum_on_host<Word>(array, size);
}

}  // namespace

Checksum::Checksum(const DevicePtr &device)
    : device_(device), parts_(device, std::size_t{4} * device->multiprocessors(), Memory::mapped) {}

std::uint64_t Checksum::of(const Scalar *values, std::size_t size) const {
  return sum_on_device<WordOfReal>(*device_, parts_, values, size * reals_per_scalar);
}

std::uint64_t Checksum::of(const Index *indices, std::size_t size) const {
  return sum_on_device<std::uint32_t>(*device_, parts_, indices, size);
}

std::uint64_t Checksum::on_host(const Scalar *values, std::size_t size) {
  return sum_on_host<WordOfReal>(values, size * reals_per_scalar);
}

}  // namespace shellgraph
