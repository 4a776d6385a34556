#include "operators/symmetric_storage.hpp"

#include <numeric>

#include "kernels/launch.hpp"
#include "runtime/error.hpp"

namespace shellgraph {

SymmetricStorage::SymmetricStorage(const DevicePtr &device, Index size, CsrPattern upper, Index block_size,
                                   bool mirrors_diagonal_blocks)
    : device_(device), block_size_(block_size), starts_(static_cast<std::size_t>(size) + 1) {
  if (std::size_t{2} * upper.entries(size) * block_size * block_size > max_local_size)
    throw Error(Error::Kind::unsupported, "The matrix has too many entries on one rank for 32-bit indices");
  const auto for_entries = [&](const auto &add) {
    for (Index row = 0; row < size && upper.starts; ++row) {
      for (Index at = upper.starts[row]; at < upper.starts[row + 1]; ++at) {
        const Index column = upper.columns[at];
        const bool is_half = column == row && mirrors_diagonal_blocks;
        add(row, column, Source{at, is_half ? Source::Form::upper_half : Source::Form::as_stored});
        if (column != row) add(column, row, Source{at, Source::Form::transposed});
      }
    }
  };
  for_entries([&](Index row, Index /*column*/, Source /*source*/) { ++starts_[row + 1]; });
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  columns_.resize(starts_.back());
  std::vector<Source> sources(starts_.back());
  std::vector<Index> next(starts_);
  for_entries([&](Index row, Index column, Source source) {
    columns_[next[row]] = column;
    sources[next[row]++] = source;
  });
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
