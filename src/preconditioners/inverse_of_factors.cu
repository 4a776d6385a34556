#include "preconditioners/inverse_of_factors.hpp"

#include <algorithm>

#include "kernels/launch.hpp"

namespace shellgraph {
namespace {

struct RowsView {
  RowsView(const InverseOfFactors::Rows &rows, const Scalar *all)
      : starts(rows.starts.data()), columns(rows.columns.data()), sources(rows.sources.data()), values(all) {}

  // With the vector whose entry k is x[k · stride].
  SG_HD Scalar times(Index row, const Scalar *x, Index stride) const {
    Scalar sum = 0;
    for (Index at = starts[row]; at < starts[row + 1]; ++at) sum += values[sources[at]] * x[columns[at] * stride];
    return sum;
  }

  const Index *starts, *columns, *sources;
  const Scalar *values;
};

}  // namespace

InverseOfFactors::InverseOfFactors(const DevicePtr &device, const TriangularFactors &factors)
    : device_(device),
      size_(factors.lower.size()),
      lower_(device, factors.lower),
      reversed_upper_(device, factors.reversed_upper),
      inverse_diagonal_(device, factors.inverse_diagonal),
      row_order_(device, factors.row_order),
      column_order_(factors.column_order) {}

std::vector<Scalar> InverseOfFactors::entries(const Scalar *values) const {
  const Index size = size_;
  const Buffer<Scalar> forward(device_, size * size), backward(device_, size * size);
  const RowsView lower(lower_, values), upper(reversed_upper_, values), diagonal(inverse_diagonal_, values);
  const Index *row_order = row_order_.data();
  Scalar *all_y = forward.data(), *all_x = backward.data();
  run_for_each(*device_, size, [=] SG_HD(Index column) {
    Scalar *y = all_y + column, *reversed_x = all_x + column;
    for (Index k = 0; k < size; ++k)
      y[k * size] = Real((row_order ? row_order[k] : k) == column ? 1 : 0) - lower.times(k, y, size);
    for (Index k = 0; k < size; ++k)
      reversed_x[k * size] = diagonal.times(size - 1 - k, y, size) - upper.times(k, reversed_x, size);
  });
  const std::vector<Scalar> reversed = backward.download();
  std::vector<Scalar> inverse(reversed.size());
  for (std::ptrdiff_t k = 0; k < size; ++k) {
    std::copy_n(reversed.begin() + (size - 1 - k) * size, size,
                inverse.begin() + (column_order_.empty() ? k : column_order_[k]) * size);
  }
  return inverse;
}

}  // namespace shellgraph
