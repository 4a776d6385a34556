// How ranks on one node exchange scalars through each other's memory, from the GPU or from the host backend.
//
// Each 32 bits of data travel in one 64-bit store together with the number of the exchange. The receiver polls until
// it reads that number, so data and flag cannot be reordered and no fence is needed, between GPUs either.
//
// Successive exchanges use the two halves of a mailbox in turn. Ranks that exchange always send in both directions.
// A rank starts exchange k + 2 only after it has received k + 1, which its neighbour sent after it had finished
// reading k. So nothing unread is ever overwritten.
#pragma once

#include <chrono>
#include <cstring>
#include <thread>

#include "kernels/reduction.hpp"

namespace shellgraph {

constexpr int words_per_scalar = sizeof(Scalar) / sizeof(std::uint32_t);

// A scalar's place in a mailbox, for even and for odd exchanges.
struct Slot {
  std::uint64_t words[2][words_per_scalar];
};

// Ends every wait after a time. The first expiry ends all later waits at once.
struct Watchdog {
  // A wait must end even if the process is never resumed: after this many times the limit.
  static constexpr std::uint64_t longest_suspension = 120;

  struct Wait {
    std::uint64_t start = 0;
    std::uint64_t running_time_at_start = UINT64_MAX;
  };

  std::uint64_t limit_in_nanoseconds;
  const volatile std::uint64_t *running_time;  // See Heartbeat.
  volatile int *expired;
  volatile int *expired_host_copy;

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
      const std::uint64_t running = *running_time;
      wait.running_time_at_start = smaller(wait.running_time_at_start, running);
      const bool is_late = smaller(waited, running - wait.running_time_at_start) > limit_in_nanoseconds;
      if (is_late || waited / longest_suspension > limit_in_nanoseconds) *expired_host_copy = *expired = 1;
    }
    return *expired != 0;
  }
};

SG_HD inline void store_word(std::uint64_t *place, std::uint64_t word) {
#ifdef __CUDA_ARCH__
  asm volatile("st.relaxed.sys.u64 [%0], %1;" ::"l"(place), "l"(word) : "memory");
#else
  __atomic_store_n(place, word, __ATOMIC_RELEASE);
#endif
}

SG_HD inline std::uint64_t load_word(const std::uint64_t *place) {
#ifdef __CUDA_ARCH__
  std::uint64_t word = 0;
  asm volatile("ld.relaxed.sys.u64 %0, [%1];" : "=l"(word) : "l"(place) : "memory");
  return word;
#else
  return __atomic_load_n(place, __ATOMIC_ACQUIRE);
#endif
}

// Exchanges are numbered from 1, since a new mailbox holds zeros.
SG_HD inline void send(Slot &slot, std::uint32_t exchange, Scalar value) {
  std::uint32_t parts[words_per_scalar];
  memcpy(parts, &value, sizeof(value));
  for (int k = 0; k < words_per_scalar; ++k) {
    store_word(&slot.words[exchange % 2][k], std::uint64_t{exchange} << 32U | parts[k]);
  }
}

// Gives NaN if the watchdog expires, which stops a solver.
SG_HD inline Scalar receive(const Slot &slot, std::uint32_t exchange, const Watchdog &watchdog) {
  constexpr unsigned polls_between_checks = 64;
  std::uint32_t parts[words_per_scalar];
  Watchdog::Wait wait;
  for (unsigned poll = 1;; ++poll) {
    bool arrived = true;
    for (int k = 0; k < words_per_scalar; ++k) {
      const std::uint64_t word = load_word(&slot.words[exchange % 2][k]);
      parts[k] = static_cast<std::uint32_t>(word);
      arrived &= word >> 32U == exchange;
    }
    if (arrived) break;
    if (poll % polls_between_checks == 0 && watchdog.has_expired(wait)) return Real(NAN);
  }
  Scalar value;
  memcpy(static_cast<void *>(&value), parts, sizeof(value));
  return value;
}

// Counts a team's exchanges, and gives all members the number of the next one.
SG_HD inline std::uint32_t next_exchange(Team team, std::uint32_t *counter) {
  const std::uint32_t exchange = *counter + 1;
  team.barrier();
  if (team.member == 0) *counter = exchange;
  return exchange;
}

// Adds sums over all ranks. Each rank adds them in rank order, so all get the same bits and take the same branches.
struct PeerSum {
  static constexpr int slots_per_rank = 64;

  int rank = 0;
  int ranks = 1;
  Slot *const *mailboxes = nullptr;
  std::uint32_t *exchanges = nullptr;
  Watchdog watchdog{};

  SG_HD void operator()(Team team, Scalar *sums, int count) const {
    for (int first = 0; first < count; first += slots_per_rank) {
      const int batch = smaller(count - first, +slots_per_rank);
      const std::uint32_t exchange = next_exchange(team, exchanges);
      for (int k = team.member; k < batch * ranks; k += team.size) {
        send(mailboxes[k / batch][rank * slots_per_rank + k % batch], exchange, sums[first + k % batch]);
      }
      // No thread of the team may overwrite a sum until all of them have sent it.
      team.barrier();
      for (int k = team.member; k < batch; k += team.size) {
        Scalar sum = 0;
        for (int from = 0; from < ranks; ++from) {
          sum += receive(mailboxes[rank][from * slots_per_rank + k], exchange, watchdog);
        }
        sums[first + k] = sum;
      }
      team.barrier();
    }
  }
};

// One rank's part in a halo exchange. A team takes every `teams`-th chunk and counts exchanges by itself.
struct PeerHalo {
  // An index below zero marks a slot that only keeps the exchange two-sided.
  Index send_count;
  const Index *send_indices;
  Slot *const *send_slots;
  Index ghost_count;
  Index slot_count;
  const Slot *inbox;
  Scalar *ghosts;
  const Index *ghost_places;  // See HaloPlan. Null if the ghosts arrive in order.
  std::uint32_t *exchanges;
  Watchdog watchdog;

  SG_HD void operator()(Team team, int index, int teams, const Scalar *x) const {
    const std::uint32_t exchange = next_exchange(team, exchanges + index);
    const Index first = index * team.size + team.member;
    for (Index k = first; k < send_count; k += teams * team.size) {
      send(*send_slots[k], exchange, send_indices[k] < 0 ? Scalar(0) : x[send_indices[k]]);
    }
    for (Index k = first; k < slot_count; k += teams * team.size) {
      const Scalar value = receive(inbox[k], exchange, watchdog);
      if (k < ghost_count) ghosts[ghost_places ? ghost_places[k] : k] = value;
    }
  }
};

}  // namespace shellgraph
