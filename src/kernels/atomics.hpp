// Atomic operations for code that runs on many GPU threads, or on the one thread of the host backend.
#pragma once

#include "runtime/types.hpp"

namespace shellgraph {

using Word64 = unsigned long long;  // CUDA's atomics take this type, which need not be std::uint64_t.

// Each gives the value that was there before.
template <class T>
SG_HD T atomic_add(T &place, T value) {
#ifdef __CUDA_ARCH__
  return atomicAdd(&place, value);
#else
  return (place += value) - value;
#endif
}

template <class T>
SG_HD T atomic_min(T &place, T value) {
#ifdef __CUDA_ARCH__
  return atomicMin(&place, value);
#else
  const T before = place;
  place = smaller(before, value);
  return before;
#endif
}

template <class T>
SG_HD T atomic_max(T &place, T value) {
#ifdef __CUDA_ARCH__
  return atomicMax(&place, value);
#else
  const T before = place;
  place = larger(before, value);
  return before;
#endif
}

template <class T>
SG_HD T atomic_or(T &place, T value) {
#ifdef __CUDA_ARCH__
  return atomicOr(&place, value);
#else
  const T before = place;
  place = before | value;
  return before;
#endif
}

// Stores the value if the place holds zero. A place that is not zero must never change again.
template <class T>
SG_HD T claim_if_zero(T &place, T value) {
  const T before = place;
  if (before != 0) return before;
#ifdef __CUDA_ARCH__
  return atomicCAS(&place, T(0), value);
#else
  place = value;
  return 0;
#endif
}

}  // namespace shellgraph
