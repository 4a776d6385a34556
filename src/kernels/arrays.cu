#include <algorithm>
#include <numeric>

#include "kernels/arrays.hpp"
#include "kernels/launch.hpp"
#include "runtime/error.hpp"

#ifdef __CUDACC__
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>
#endif

namespace shellgraph {
namespace {

// A sum that is too large stays at the limit, instead of wrapping round.
struct LimitedSum {
  SG_HD Index operator()(Index a, Index b) const { return a > INT32_MAX - b ? INT32_MAX : a + b; }
};

#ifdef __CUDACC__
// CUB's functions are called twice: first to learn how much room they need.
template <class Call>
void with_room(const DevicePtr &device, const Call &call) {
  std::size_t bytes = 0;
  SG_CUDA(call(nullptr, bytes));
  const Buffer<char> room(device, bytes + 1);
  SG_CUDA(call(room.data(), bytes));
}
#endif

void sum_in_place([[maybe_unused]] const DevicePtr &device, Index *counts, Index size) {
#ifdef __CUDACC__
  if (device->is_gpu()) {
    return with_room(device, [&](void *room, std::size_t &bytes) {
      return cub::DeviceScan::ExclusiveScan(room, bytes, counts, counts, LimitedSum(), 0, size, device->stream());
    });
  }
#endif
  std::exclusive_scan(counts, counts + size, counts, 0, LimitedSum());
}

}  // namespace

Index counts_to_starts(const DevicePtr &device, Buffer<Index> &counts) {
  sum_in_place(device, counts.data(), static_cast<Index>(counts.size()));
  const Index total = read_one(*device, counts.data() + counts.size() - 1);
  if (total > max_local_size) throw Error(Error::Kind::memory, "An array has too many entries for 32-bit indices");
  return total;
}

void sort_by_key(const DevicePtr &device, Buffer<std::uint64_t> &keys, Buffer<Index> &values, int bits) {
  const auto size = static_cast<Index>(keys.size());
  if (size == 0) return;
  Buffer<std::uint64_t> other_keys(device, size);
  Buffer<Index> other_values(device, size);
#ifdef __CUDACC__
  if (device->is_gpu()) {
    cub::DoubleBuffer<std::uint64_t> both_keys(keys.data(), other_keys.data());
    cub::DoubleBuffer<Index> both_values(values.data(), other_values.data());
    with_room(device, [&](void *room, std::size_t &bytes) {
      return cub::DeviceRadixSort::SortPairs(room, bytes, both_keys, both_values, size, 0, bits, device->stream());
    });
    if (both_keys.Current() != keys.data()) keys = std::move(other_keys);
    if (both_values.Current() != values.data()) values = std::move(other_values);
    return;
  }
#endif
  std::vector<Index> order(size);
  std::iota(order.begin(), order.end(), 0);
  const auto key = [&](Index k) { return keys.data()[k] << (64 - bits); };
  std::stable_sort(order.begin(), order.end(), [&](Index a, Index b) { return key(a) < key(b); });
  std::transform(order.begin(), order.end(), other_keys.data(), [&](Index k) { return keys.data()[k]; });
  std::transform(order.begin(), order.end(), other_values.data(), [&](Index k) { return values.data()[k]; });
  keys = std::move(other_keys);
  values = std::move(other_values);
}

Buffer<Scalar> gathered(const DevicePtr &device, const Buffer<Index> &sources, const Scalar *values) {
  Buffer<Scalar> result(device, sources.size());
  const Index *from = sources.data();
  Scalar *to = result.data();
  run_for_each(*device, static_cast<Index>(sources.size()), [=] SG_HD(Index k) { to[k] = values[from[k]]; });
  return result;
}

}  // namespace shellgraph
