// Where a sparse matrix has entries, in compressed rows.
#pragma once

#include <memory>

#include "kernels/search.hpp"
#include "runtime/buffer.hpp"

namespace shellgraph {

// It borrows its arrays, which are on the host unless it is a DevicePattern's view. No `starts` means no entries.
struct CsrPattern {
  const Index *starts = nullptr;
  const Index *columns = nullptr;

  SG_HD Index length(Index row) const { return starts ? starts[row + 1] - starts[row] : 0; }
  Index entries(Index rows) const { return starts ? starts[rows] : 0; }
  // Gives -1 if the row has no such entry. Its columns must ascend.
  SG_HD Index place_of(Index row, Index column) const {
    return place_among(columns, starts[row], starts[row + 1], column);
  }
};

// A pattern in a device's memory. It never changes, so its copies share the arrays.
class DevicePattern {
 public:
  using Array = std::shared_ptr<const Buffer<Index>>;

  DevicePattern() = default;
  DevicePattern(Array starts, Buffer<Index> columns)
      : starts_(std::move(starts)), columns_(std::make_shared<Buffer<Index>>(std::move(columns))) {}
  DevicePattern(Buffer<Index> starts, Buffer<Index> columns)
      : DevicePattern(std::make_shared<Buffer<Index>>(std::move(starts)), std::move(columns)) {}
  // Copies a pattern from the host.
  DevicePattern(const DevicePtr &device, Index rows, CsrPattern pattern)
      : DevicePattern(uploaded(device, rows + 1, pattern.starts),
                      uploaded(device, pattern.entries(rows), pattern.columns)) {}

  Index rows() const { return starts_ ? static_cast<Index>(starts_->size()) - 1 : 0; }
  Index entries() const { return columns_ ? static_cast<Index>(columns_->size()) : 0; }
  CsrPattern view() const { return starts_ ? CsrPattern{starts_->data(), columns_->data()} : CsrPattern{}; }
  const Array &starts() const { return starts_; }
  const Array &columns() const { return columns_; }

 private:
  static Buffer<Index> uploaded(const DevicePtr &device, Index size, const Index *values) {
    Buffer<Index> copy(device, size);
    if (values) copy.upload(values);
    return copy;
  }

  Array starts_, columns_;
};

}  // namespace shellgraph
