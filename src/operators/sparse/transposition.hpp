// The transpose of a sequential matrix: its pattern is found once, and its values are then gathered on the device.
#pragma once

#include <vector>

#include "kernels/sliced_matrix.hpp"

namespace shellgraph {

class Transposition {
 public:
  Transposition(const DevicePtr &device, Index rows, Index columns, CsrPattern pattern);

  CsrPattern pattern() const { return {starts_.data(), columns_.data()}; }
  // Both are in the device's memory.
  Buffer<Scalar> values(const Scalar *original) const;

 private:
  DevicePtr device_;
  std::vector<Index> starts_, columns_;
  Buffer<Index> sources_;
};

}  // namespace shellgraph
