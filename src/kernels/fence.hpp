// Fences for plain memory that is handed over with a signal. The writer puts a release fence before it signals, and the
// reader an acquire fence after it has seen the signal. The host backend's slots have that order by themselves.
#pragma once

#include "kernels/slot.hpp"

// A full fence waits microseconds for the host's memory. Hopper has one-sided ones, which CUDA 12.8 can compile.
#if __CUDA_ARCH__ >= 900 && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1208
#define SG_FENCE(side, scope) asm volatile("fence." side "." scope ";" ::: "memory")
#elif defined(__CUDA_ARCH__)
#define SG_FENCE(side, scope) asm volatile("fence.acq_rel." scope ";" ::: "memory")
#else
#define SG_FENCE(side, scope) static_cast<void>(0)
#endif

namespace shellgraph {

template <Reach reach>
SG_HD void release_fence() {
  if (reach == Reach::gpu) SG_FENCE("release", "gpu");
  if (reach == Reach::system) SG_FENCE("release", "sys");
}

template <Reach reach>
SG_HD void acquire_fence() {
  if (reach == Reach::gpu) SG_FENCE("acquire", "gpu");
  if (reach == Reach::system) SG_FENCE("acquire", "sys");
}

}  // namespace shellgraph
