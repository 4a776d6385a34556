// A matrix's values as the device's kernels see them, wherever PETSc keeps them.
#pragma once

#include <optional>

#include "kernels/checksum.hpp"
#include "petsc/reading/aij.hpp"

namespace shellgraph {

inline bool is_on_gpu(const Device &device, const AijBlock &block) { return device.is_gpu() && block.is_on_gpu(); }

// For work that is queued on the device's stream while this lives. Values that are on the GPU stay where they are.
class DeviceValues {
 public:
  DeviceValues(const DevicePtr &device, const AijBlock &block);

  const Scalar *data() const { return data_; }

 private:
  Buffer<Scalar> copy_;
  const Scalar *data_;
};

void copy_values(const Device &device, const AijBlock &block, Scalar *to);

// Some ways of changing a matrix do not advance its state, so changes are found from the values themselves.
class ValuesHasher {
 public:
  void add(Hash &hash, const DevicePtr &device, const AijBlock &block);

 private:
  std::optional<Checksum> checksum_;
};

}  // namespace shellgraph
