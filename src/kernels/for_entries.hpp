// A loop over all entries of some compressed rows. Each entry has a thread, so long rows hold nobody up.
#pragma once

#include "kernels/launch.hpp"
#include "kernels/pattern.hpp"

namespace shellgraph {

template <class Each>
struct WithRow {
  const Index *starts;
  Index rows;
  Each each;

  SG_HD void operator()(Index at) const { each(first_not_below(starts, 0, rows, at + 1) - 1, at); }
};

// Runs `each(row, at)` outside any program, in the order of the device's stream.
template <class Each>
void run_for_entries(const Device &device, const Index *starts, Index rows, Index entries, const Each &each) {
  if (device.is_gpu()) return run_for_each(device, entries, WithRow<Each>{starts, rows, each});
  for (Index row = 0; row < rows; ++row) {
    for (Index at = starts[row]; at < starts[row + 1]; ++at) each(row, at);
  }
}

template <class Each>
void run_for_entries(const Device &device, const DevicePattern &pattern, const Each &each) {
  run_for_entries(device, pattern.view().starts, pattern.rows(), pattern.entries(), each);
}

}  // namespace shellgraph
