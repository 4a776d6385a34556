// Memory that other processes on the node can map: CUDA IPC on a GPU, POSIX shared memory on the host backend.
#pragma once

#include <array>
#include <cstddef>

#include "runtime/device.hpp"

namespace shellgraph {

class SharedSlab {
 public:
  struct Handle {
    std::array<char, 64> bytes;
    std::size_t size;
  };

  SharedSlab(const Device &device, std::size_t size);
  // Maps another process's slab.
  SharedSlab(const Device &device, const Handle &handle);
  SharedSlab(const SharedSlab &) = delete;
  SharedSlab &operator=(const SharedSlab &) = delete;
  ~SharedSlab();

  char *data() const { return static_cast<char *>(data_); }
  const Handle &handle() const { return handle_; }
  // Once all have mapped the slab, so that nothing is left behind if the process dies.
  void withdraw_handle() const;
  void forbid_reuse() { is_reusable_ = false; }

 private:
  void map_on_host(int flags);

  bool on_gpu_;
  bool is_owner_;
  bool is_reusable_ = true;
  Handle handle_{};
  void *data_ = nullptr;
};

}  // namespace shellgraph
