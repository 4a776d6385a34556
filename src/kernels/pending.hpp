// Numbers that one thread hands to others in a running kernel. The number itself says that it is ready, which saves the
// round trips to memory that a flag and a fence would take.
#pragma once

#include <cstring>
#include <type_traits>

#include "runtime/types.hpp"

namespace shellgraph {

using Bits = std::conditional_t<sizeof(Real) == 4, std::uint32_t, std::uint64_t>;
// This NaN marks a result that is not ready. One that happens to have the same bits is stored as another NaN.
constexpr Bits pending_bits = ~Bits{0};

// Every wait is for a running thread and so ends soon. This limit is a last resort, after which the result is NaN.
constexpr unsigned most_polls = 1U << 26U;

SG_HD inline void mark_pending(Scalar *entry) {
  for (int k = 0; k < reals_per_scalar; ++k) reinterpret_cast<volatile Bits *>(entry)[k] = pending_bits;
}

#ifdef __CUDACC__

__device__ inline Scalar read_now(const Scalar *entry) {
  Bits parts[reals_per_scalar];
  for (int k = 0; k < reals_per_scalar; ++k) parts[k] = reinterpret_cast<const volatile Bits *>(entry)[k];
  Scalar value;
  memcpy(static_cast<void *>(&value), parts, sizeof(value));
  return value;
}

__device__ inline bool is_pending(Scalar value) {
  Bits parts[reals_per_scalar];
  memcpy(parts, &value, sizeof(value));
  return parts[0] == pending_bits || parts[reals_per_scalar - 1] == pending_bits;
}

__device__ inline bool try_read(const Scalar *entry, Scalar &value) { return !is_pending(value = read_now(entry)); }

__device__ inline void publish(Scalar *entry, Scalar value) {
  Bits parts[reals_per_scalar];
  memcpy(parts, &value, sizeof(value));
  for (int k = 0; k < reals_per_scalar; ++k) {
    reinterpret_cast<volatile Bits *>(entry)[k] = parts[k] == pending_bits ? pending_bits - 1 : parts[k];
  }
}

#endif

}  // namespace shellgraph
