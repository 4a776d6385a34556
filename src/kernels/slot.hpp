// A place through which a running kernel gets a number from another block, another GPU or the host.
//
// Each 32 bits of the number travel in one 64-bit word, together with the number of the turn. The receiver polls until
// it reads that turn in all words. So data and flag cannot be reordered, and no fence is needed. Turns count from 1,
// since a new slot holds zeros.
#pragma once

#include <cstring>

#include "runtime/types.hpp"

namespace shellgraph {

// Who may be at the other end.
enum class Reach { gpu, system };

struct alignas(2 * sizeof(Real)) Slot {
  static constexpr int word_count = sizeof(Scalar) / sizeof(std::uint32_t);

  std::uint64_t words[word_count];

  template <Reach reach>
  SG_HD void put(std::uint32_t turn, Scalar value) {
    std::uint32_t parts[word_count];
    std::uint64_t marked[word_count];
    memcpy(parts, &value, sizeof(value));
    for (int k = 0; k < word_count; ++k) marked[k] = std::uint64_t{turn} << 32U | parts[k];
    for (int k = 0; k < word_count; k += words_at_once) store<reach>(words + k, marked + k);
  }

  // Says whether the number of this turn has arrived.
  template <Reach reach>
  SG_HD bool try_take(std::uint32_t turn, Scalar &value) const {
    std::uint32_t parts[word_count];
    std::uint64_t marked[word_count];
    for (int k = 0; k < word_count; k += words_at_once) load<reach>(words + k, marked + k);
    bool has_arrived = true;
    for (int k = 0; k < word_count; ++k) {
      parts[k] = static_cast<std::uint32_t>(marked[k]);
      has_arrived &= marked[k] >> 32U == turn;
    }
    memcpy(static_cast<void *>(&value), parts, sizeof(value));
    return has_arrived;
  }

 private:
  // A GPU moves two words with one instruction. Each of them is still whole on its own.
#if defined(__CUDA_ARCH__) && defined(PETSC_USE_REAL_DOUBLE)
  static constexpr int words_at_once = 2;

  template <Reach reach>
  __device__ static void store(std::uint64_t *to, const std::uint64_t *from) {
    if (reach == Reach::gpu) {
      asm volatile("st.relaxed.gpu.v2.u64 [%0], {%1, %2};" ::"l"(to), "l"(from[0]), "l"(from[1]) : "memory");
    } else {
      asm volatile("st.relaxed.sys.v2.u64 [%0], {%1, %2};" ::"l"(to), "l"(from[0]), "l"(from[1]) : "memory");
    }
  }

  template <Reach reach>
  __device__ static void load(const std::uint64_t *from, std::uint64_t *to) {
    if (reach == Reach::gpu) {
      asm volatile("ld.relaxed.gpu.v2.u64 {%0, %1}, [%2];" : "=l"(to[0]), "=l"(to[1]) : "l"(from) : "memory");
    } else {
      asm volatile("ld.relaxed.sys.v2.u64 {%0, %1}, [%2];" : "=l"(to[0]), "=l"(to[1]) : "l"(from) : "memory");
    }
  }
#else
  static constexpr int words_at_once = 1;

  template <Reach>
  SG_HD static void store(std::uint64_t *to, const std::uint64_t *from) {
#ifdef __CUDA_ARCH__
    asm volatile("st.relaxed.sys.u64 [%0], %1;" ::"l"(to), "l"(*from) : "memory");
#else
    __atomic_store_n(to, *from, __ATOMIC_RELEASE);
#endif
  }

  template <Reach>
  SG_HD static void load(const std::uint64_t *from, std::uint64_t *to) {
#ifdef __CUDA_ARCH__
    asm volatile("ld.relaxed.sys.u64 %0, [%1];" : "=l"(*to) : "l"(from) : "memory");
#else
    *to = __atomic_load_n(from, __ATOMIC_ACQUIRE);
#endif
  }
#endif
};

}  // namespace shellgraph
