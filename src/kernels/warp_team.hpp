// The threads of a warp that work on one item together, or the one thread of the host backend.
#pragma once

#include "kernels/reduction.hpp"

namespace shellgraph {

struct WarpTeam {
  int member = 0;
  int size = 1;

  // After this, each member sees what the others have written.
  SG_HD void meet() const {
#ifdef __CUDA_ARCH__
    __syncwarp();
#endif
  }

  // All members get the sum.
  SG_HD Scalar sum(Scalar part) const {
#ifdef __CUDA_ARCH__
    part = sum_over_lanes(part);
#endif
    return part;
  }
};

// Runs `each(team, item)` outside any program, in the order of the device's stream.
template <class Each>
void run_in_warps(const Device &device, Index items, const Each &each) {
  const int size = device.is_gpu() ? warp_size : 1;
  run_for_each(device, items * size, [=] SG_HD(Index thread) {
    each(WarpTeam{static_cast<int>(thread % size), size}, thread / size);
  });
}

}  // namespace shellgraph
