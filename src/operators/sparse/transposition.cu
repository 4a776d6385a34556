#include "operators/sparse/transposition.hpp"

#include "kernels/launch.hpp"
#include "kernels/sparse_rows.hpp"

namespace shellgraph {

Transposition::Transposition(const DevicePtr &device, Index rows, Index columns, CsrPattern pattern) : device_(device) {
  SparseRows transpose(columns, [&](const auto &add) {
    for (Index row = 0; row < rows && pattern.starts; ++row) {
      for (Index at = pattern.starts[row]; at < pattern.starts[row + 1]; ++at) add(pattern.columns[at], row, at);
    }
  });
  starts_ = std::move(transpose.starts);
  columns_ = std::move(transpose.columns);
  sources_ = Buffer<Index>(device, transpose.sources);
}

Buffer<Scalar> Transposition::values(const Scalar *original) const {
  Buffer<Scalar> transposed(device_, sources_.size());
  const Index *sources = sources_.data();
  Scalar *to = transposed.data();
  run_for_each(*device_, static_cast<Index>(sources_.size()), [=] SG_HD(Index k) { to[k] = original[sources[k]]; });
  return transposed;
}

}  // namespace shellgraph
