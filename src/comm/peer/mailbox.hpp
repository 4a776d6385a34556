// A mailbox is a row of slots that a kernel polls. Another rank on the node writes to it, or else this rank's host.
//
// Successive exchanges use two sets of slots in turn. Whoever exchanges always sends in both directions. A rank starts
// exchange k + 2 only after it has received k + 1, which the other side sent after it had finished reading k. So
// nothing unread is ever overwritten.
#pragma once

#include <chrono>
#include <thread>

#include "kernels/slot.hpp"

namespace shellgraph {

// Runs of 32 slots alternate between the two sets, so that a warp's slots are contiguous.
constexpr std::size_t run_of_slots = 32;

// How many slots a mailbox for so many numbers has.
constexpr std::size_t mailbox_size(std::size_t numbers) { return 2 * divide_up(numbers, run_of_slots) * run_of_slots; }

// The first of the two slots for a number.
SG_HD inline Slot *slots_for(Slot *mailbox, std::size_t number) {
  return mailbox + number + number / run_of_slots * run_of_slots;
}

SG_HD inline Slot &slot_in_turn(Slot *slots, std::uint32_t exchange) { return slots[exchange % 2 * run_of_slots]; }

class Relay;
// The host backend's kernels run on the calling thread, so they must keep the relay going while they wait.
void advance_relay(Relay &relay);

// Ends every wait after a time. The first expiry ends all later waits at once.
struct Watchdog {
  // A wait must end even if the process is never resumed: after this many times the limit.
  static constexpr std::uint64_t longest_suspension = 120;

  struct Wait {
    std::uint64_t start = 0;
    std::uint64_t running_time_at_start = UINT64_MAX;
  };

  const volatile std::uint64_t *limit_in_nanoseconds;
  const volatile std::uint64_t *running_time;  // See Heartbeat.
  volatile int *expired;
  volatile int *expired_host_copy;
  Relay *relay;

  SG_HD static std::uint64_t now() {
#ifdef __CUDA_ARCH__
    std::uint64_t time = 0;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
    return time;
#else
    std::this_thread::yield();  // The rank that is waited for may need this core.
    return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
#endif
  }

  SG_HD bool has_expired(Wait &wait) const {
    constexpr std::uint64_t short_wait = 1'000'000;  // The heartbeat is in host memory, which is slow to read.
    const std::uint64_t time = now();
    if (wait.start == 0) wait.start = time;
    if (const std::uint64_t waited = time - wait.start; waited > short_wait) {
      const std::uint64_t running = *running_time, limit = *limit_in_nanoseconds;
      wait.running_time_at_start = smaller(wait.running_time_at_start, running);
      const bool is_late = smaller(waited, running - wait.running_time_at_start) > limit;
      if (is_late || waited / longest_suspension > limit) *expired_host_copy = *expired = 1;
    }
    return *expired != 0;
  }
};

SG_HD inline void send(Slot *slots, std::uint32_t exchange, Scalar value) {
  slot_in_turn(slots, exchange).put<Reach::system>(exchange, value);
}

// Says whether the mail has arrived before the watchdog expired.
template <class HasArrived>
SG_HD bool await_mail(const Watchdog &watchdog, const HasArrived &has_arrived) {
  constexpr unsigned polls_between_checks = 64;
  Watchdog::Wait wait;
  for (unsigned polls = 1; !has_arrived(); ++polls) {
#ifndef __CUDA_ARCH__
    if (watchdog.relay) advance_relay(*watchdog.relay);
#endif
    if (polls % polls_between_checks == 0 && watchdog.has_expired(wait)) return false;
  }
  return true;
}

// Gives NaN if the watchdog expires, which stops a solver.
SG_HD inline Scalar receive(Slot *slots, std::uint32_t exchange, const Watchdog &watchdog) {
  const Slot &slot = slot_in_turn(slots, exchange);
  Scalar value;
  return await_mail(watchdog, [&] { return slot.try_take<Reach::system>(exchange, value); }) ? value
                                                                                             : Scalar(Real(NAN));
}

}  // namespace shellgraph
