#pragma once

#include <utility>
#include <vector>

#include "runtime/device.hpp"

namespace shellgraph {

// Owns a zero-initialized array in a device's memory.
template <class T>
class Buffer {
 public:
  Buffer() = default;
  Buffer(DevicePtr device, std::size_t size, Memory memory = Memory::device)
      : device_(std::move(device)),
        memory_(memory),
        size_(size),
        data_(static_cast<T *>(device_->allocate(memory, size * sizeof(T)))) {}
  Buffer(DevicePtr device, const std::vector<T> &values) : Buffer(std::move(device), values.size()) {
    upload(values.data());
  }
  Buffer(Buffer &&other) noexcept { swap(other); }
  Buffer &operator=(Buffer &&other) noexcept {
    swap(other);
    return *this;
  }
  ~Buffer() {
    if (device_) device_->release(memory_, data_, size_ * sizeof(T));
  }

  T *data() const { return data_; }
  std::size_t size() const { return size_; }

  void upload(const T *values) {
    if (size_ > 0) device_->upload(data_, values, size_ * sizeof(T));
  }

  std::vector<T> download() const {
    std::vector<T> values(size_);
    if (!device_) return values;
    device_->copy(values.data(), data_, size_ * sizeof(T));
    return values;
  }

 private:
  void swap(Buffer &other) noexcept {
    std::swap(device_, other.device_);
    std::swap(memory_, other.memory_);
    std::swap(size_, other.size_);
    std::swap(data_, other.data_);
  }

  DevicePtr device_;
  Memory memory_ = Memory::device;
  std::size_t size_ = 0;
  T *data_ = nullptr;
};

}  // namespace shellgraph
