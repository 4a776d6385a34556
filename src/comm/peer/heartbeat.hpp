// A clock that kernels can read, and that stands still while the process is suspended.
//
// A scheduler that suspends a job stops its processes but not the kernels that they have launched. A kernel that waits
// for another rank must not take that for a timeout, so it measures its wait on this clock.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>

#include "runtime/buffer.hpp"

namespace shellgraph {

class Heartbeat {
 public:
  // Starts a thread that does nothing but advance the clock.
  explicit Heartbeat(const DevicePtr &device);
  Heartbeat(const Heartbeat &) = delete;
  Heartbeat &operator=(const Heartbeat &) = delete;
  ~Heartbeat();

  // How long the process has been running since the clock was made.
  const volatile std::uint64_t *nanoseconds() const { return nanoseconds_.data(); }

 private:
  void beat();

  Buffer<std::uint64_t> nanoseconds_;
  std::mutex mutex_;
  std::condition_variable ended_;
  bool has_ended_ = false;
  std::thread thread_;
};

}  // namespace shellgraph
