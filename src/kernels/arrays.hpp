// Sums and sorts of arrays in a device's memory, in the order of its stream.
#pragma once

#include <cstdint>

#include "runtime/buffer.hpp"
#include "runtime/types.hpp"

namespace shellgraph {

// Replaces each count by the sum of those before it. The last element is no count: it takes the total, which is also
// returned, so this waits for the device. A total past the 32-bit indices is an error of the kind `memory`.
Index counts_to_starts(const DevicePtr &device, Buffer<Index> &counts);

// Sorts both arrays by the lowest `bits` bits of the keys. Equal keys keep their order.
void sort_by_key(const DevicePtr &device, Buffer<std::uint64_t> &keys, Buffer<Index> &values, int bits);

// How many bits the numbers below `count` need.
inline int bits_for(std::int64_t count) {
  int bits = 1;
  while (std::int64_t{1} << bits < count) ++bits;
  return bits;
}

// Gives gathered[k] = values[sources[k]].
Buffer<Scalar> gathered(const DevicePtr &device, const Buffer<Index> &sources, const Scalar *values);

// Waits for the device.
template <class T>
T read_one(const Device &device, const T *place) {
  T value;
  device.copy(&value, place, sizeof(T));
  return value;
}

}  // namespace shellgraph
