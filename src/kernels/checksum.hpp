#pragma once

#include "runtime/buffer.hpp"
#include "runtime/types.hpp"

namespace shellgraph {

// Detects changes of an array. A difference in one element always changes the value.
class Checksum {
 public:
  explicit Checksum(const DevicePtr &device);

  // For arrays in the device's memory. These wait for the device.
  std::uint64_t of(const Scalar *values, std::size_t size) const;
  std::uint64_t of(const Index *indices, std::size_t size) const;
  // The same values on the host give the same sum.
  static std::uint64_t on_host(const Scalar *values, std::size_t size);

 private:
  DevicePtr device_;
  Buffer<std::uint64_t> parts_;
};

}  // namespace shellgraph
