#pragma once

#include "runtime/buffer.hpp"
#include "runtime/types.hpp"

namespace shellgraph {

// Detects changes of scalars in a device's memory. A difference in one of them always changes the value.
class Checksum {
 public:
  explicit Checksum(const DevicePtr &device);

  const DevicePtr &device() const { return device_; }
  // Waits for the device.
  std::uint64_t of(const Scalar *values, std::size_t size) const;

 private:
  DevicePtr device_;
  Buffer<std::uint64_t> parts_;
};

}  // namespace shellgraph
