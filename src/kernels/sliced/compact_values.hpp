// Copies of a sliced matrix's values in fewer bytes, which is what a large product's time depends on.
//
// - Half: the upper diagonals of a large symmetric matrix on a structured grid. An entry below the diagonal is read
//   from its mirror image, which is then still in the cache. The product has the same bits.
// - Narrow: the values in single precision, for a preconditioner.
//
// New values may be asymmetric, or out of single precision's range. The kernels that copy them note that on the device,
// and a product then reads the plain values. So a program stays valid, and the host need not wait.
#pragma once

#include "kernels/sliced/sliced_view.hpp"
#include "runtime/buffer.hpp"

namespace shellgraph {

class CompactValues {
 public:
  explicit CompactValues(DevicePtr device) : device_(std::move(device)) {}

  // Call this whenever the values have changed. Only the first call allocates and waits. The first `interior_slices`
  // have no ghost columns.
  void follow(const SlicedView &matrix, Index interior_slices, std::size_t stored_offsets);

  // Makes the narrow form, unless it exists.
  void add_narrow(const SlicedView &matrix, Index interior_slices, std::size_t stored_values);

  // The half serves only slices without ghost columns.
  CompactView view(bool is_interior, bool is_narrow) const;

  std::size_t size_of_half() const { return upper_.size(); }

  // It has to be public for nvcc, which compiles the kernels in it.
  void copy_values(SlicedView matrix, Index interior_slices) const;

 private:
  void try_half(const SlicedView &matrix, Index interior_slices, std::size_t stored_offsets);

  DevicePtr device_;
  bool has_had_values_ = false;
  Buffer<int> flaws_;  // Those that products see, and those that are being found.
  Buffer<Index> places_;
  Buffer<Scalar> upper_;
  Buffer<NarrowScalar> narrow_values_, narrow_upper_;
};

}  // namespace shellgraph
