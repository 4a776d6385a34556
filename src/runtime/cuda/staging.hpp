// Copies large arrays from pageable memory to the GPU, through pinned memory of our own.
//
// One core moves data several times more slowly than the bus does. So the cores that this process may use share the
// work, and each fills one buffer while its other one travels.
#pragma once

#include <cstddef>
#include <deque>

#include "runtime/cuda.hpp"
#include "runtime/stream.hpp"

namespace shellgraph {

class Staging {
 public:
  static constexpr std::size_t buffer_bytes = std::size_t{1} << 20U;

  // On return the source has been read, and the copy is queued on the stream.
  void upload(void *to, const void *from, std::size_t bytes, StreamView stream);

 private:
  struct Lane {
    Lane();
    void upload(char *to, const char *from, std::size_t bytes, StreamView stream);

    Unique<char *, cudaFreeHost> buffers;
    Event has_left[2];
  };

  std::deque<Lane> lanes_;
};

}  // namespace shellgraph
