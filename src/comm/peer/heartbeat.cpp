#include "comm/peer/heartbeat.hpp"

#include <chrono>
#include <csignal>

namespace shellgraph {

Heartbeat::Heartbeat(const DevicePtr &device) : nanoseconds_(device, 1, Memory::mapped), thread_([this] { beat(); }) {}

Heartbeat::~Heartbeat() {
  {
    const std::lock_guard lock(mutex_);
    has_ended_ = true;
  }
  ended_.notify_one();
  thread_.join();
}

// Each beat counts as one period, however long it really took.
void Heartbeat::beat() {
  constexpr std::chrono::nanoseconds period = std::chrono::milliseconds(50);
  sigset_t all_signals;  // They are meant for the application's threads.
  sigfillset(&all_signals);
  pthread_sigmask(SIG_BLOCK, &all_signals, nullptr);
  std::unique_lock lock(mutex_);
  while (!ended_.wait_for(lock, period, [this] { return has_ended_; })) {
    __atomic_add_fetch(nanoseconds_.data(), period.count(), __ATOMIC_RELAXED);
  }
}

}  // namespace shellgraph
