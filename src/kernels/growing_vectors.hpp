// The storage of a VectorSet that is allocated a chunk at a time, as it is needed.
#pragma once

#include "kernels/vector_set.hpp"

namespace shellgraph {

class GrowingVectors {
 public:
  // Allocates the first chunk.
  GrowingVectors(const DevicePtr &device, Index size, int capacity)
      : device_(device),
        size_(size),
        capacity_(capacity),
        stride_(divide_up<std::size_t>(size, warp_size) * warp_size),
        addresses_(device, capacity > VectorSet::chunk ? divide_up(capacity, +VectorSet::chunk) : 0) {
    grow_to(1);
  }

  VectorSet view(const int *count) const {
    return {size_, chunks_.front().data(), stride_, count, capacity_, addresses_.data()};
  }

  int allocated() const { return smaller(static_cast<int>(chunks_.size()) * VectorSet::chunk, capacity_); }

  // Vectors that exist stay where they are.
  void grow_to(int vectors) {
    while (allocated() < smaller(vectors, capacity_)) {
      Buffer<Scalar> chunk(device_, stride_ * smaller(+VectorSet::chunk, capacity_ - allocated()));
      Scalar *address = chunk.data();
      if (addresses_.size() > 0) device_->copy(addresses_.data() + chunks_.size(), &address, sizeof(address));
      chunks_.push_back(std::move(chunk));
    }
  }

 private:
  DevicePtr device_;
  Index size_;
  int capacity_;
  std::size_t stride_;
  Buffer<Scalar *> addresses_;
  std::vector<Buffer<Scalar>> chunks_;
};

}  // namespace shellgraph
