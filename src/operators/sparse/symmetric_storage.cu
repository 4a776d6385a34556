#include "operators/sparse/symmetric_storage.hpp"

#include "kernels/launch.hpp"
#include "kernels/sparse_rows.hpp"
#include "runtime/error.hpp"

namespace shellgraph {

SymmetricStorage::SymmetricStorage(const DevicePtr &device, Index size, CsrPattern upper, Index block_size,
                                   bool mirrors_diagonal_blocks)
    : device_(device), block_size_(block_size) {
  if (std::size_t{2} * upper.entries(size) * block_size * block_size > max_local_size)
    throw Error(Error::Kind::unsupported, "The matrix has too many entries on one rank for 32-bit indices");
  SparseRows whole(size, [&](const auto &add) {
    for (Index row = 0; row < size && upper.starts; ++row) {
      for (Index at = upper.starts[row]; at < upper.starts[row + 1]; ++at) {
        add(row, upper.columns[at], at);
        if (upper.columns[at] != row) add(upper.columns[at], row, at);
      }
    }
  });
  std::vector<Source> sources;
  const auto on_diagonal = mirrors_diagonal_blocks ? Source::Form::upper_half : Source::Form::as_stored;
  for (Index row = 0; row < size; ++row) {
    for (Index at = whole.starts[row]; at < whole.starts[row + 1]; ++at) {
      const Index column = whole.columns[at];
      sources.push_back({whole.sources[at], column == row  ? on_diagonal
                                            : column < row ? Source::Form::transposed
                                                           : Source::Form::as_stored});
    }
  }
  starts_ = std::move(whole.starts);
  columns_ = std::move(whole.columns);
  sources_ = Buffer<Source>(device, sources);
}

Buffer<Scalar> SymmetricStorage::whole_values(const Scalar *upper) const {
  const Index width = block_size_, area = width * width;
  Buffer<Scalar> whole(device_, sources_.size() * area);
  const Source *sources = sources_.data();
  Scalar *values = whole.data();
  run_for_each(*device_, static_cast<Index>(whole.size()), [=] SG_HD(Index k) {
    const Source source = sources[k / area];
    const Index i = k % width, j = k % area / width;
    const bool is_transposed =
        source.form == Source::Form::transposed || (source.form == Source::Form::upper_half && i > j);
    values[k] = upper[source.entry * area + (is_transposed ? i * width + j : j * width + i)];
  });
  return whole;
}

}  // namespace shellgraph
