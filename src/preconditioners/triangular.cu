#include "preconditioners/triangular.hpp"

#include <algorithm>
#include <future>

namespace shellgraph {

const Scalar *InverseBlocks::times(Program &program, const Scalar *x) const {
  const auto size = static_cast<Index>(starts_.size()) - 1;
  const Index *starts = starts_.data(), *columns = columns_.data();
  const Scalar *values = values_.data();
  auto *y = program.allocate<Scalar>(size);
  for_each(program, size, [=] SG_HD(Index row) {
    Scalar sum = 0;
    for (Index at = starts[row]; at < starts[row + 1]; ++at) sum += values[at] * x[columns[at]];
    y[row] = sum;
  });
  return y;
}

TriangularSolve::TriangularSolve(const DevicePtr &device, TriangularFactors factors)
    : Operator(factors.lower.size(), factors.lower.size()),
      device_(device),
      has_diagonal_first_(factors.has_diagonal_first),
      flops_(2.0 * static_cast<double>(factors.lower.columns.size() + factors.reversed_upper.columns.size() +
                                       factors.inverse_diagonal.columns.size()) -
             rows()),
      size_between_(rows()) {
  const Index size = rows();
  std::vector<Index> forward_scales, backward_scales;
  if (const std::vector<Index> &sources = factors.inverse_diagonal.sources; sources.size() > std::size_t(size)) {
    blocks_.emplace(device, factors.inverse_diagonal);
  } else if (has_diagonal_first_) {
    forward_scales = sources;
  } else {
    backward_scales.assign(sources.rbegin(), sources.rend());
  }
  const bool has_forward = has_diagonal_first_ || !factors.lower.columns.empty() || !factors.row_order.empty();
  const bool has_backward =
      !has_diagonal_first_ || !factors.reversed_upper.columns.empty() || !factors.column_order.empty();

  // A program waits for the two layouts, so large ones are worked out side by side.
  constexpr std::size_t fewest_entries_for_thread = 50'000;
  const bool is_large = has_backward && factors.lower.columns.size() > fewest_entries_for_thread;
  auto forward_layout = std::async(is_large ? std::launch::async | std::launch::deferred : std::launch::deferred,
                                   [&] { return SweepLayout(std::move(factors.lower), device->multiprocessors()); });
  std::vector<RowEnds> ends(size);
  std::vector<Index> between(size);  // Where each unknown is between the sweeps.
  std::iota(between.begin(), between.end(), 0);
  if (has_backward) {
    const SweepLayout layout(std::move(factors.reversed_upper), device->multiprocessors());
    // If the unknowns can lie in the order of the second sweep, both sweeps' accesses are nearly contiguous.
    if (has_forward && (has_diagonal_first_ || !blocks_)) {
      between.assign(layout.positions.rbegin(), layout.positions.rend());
      size_between_ = layout.triangle.size();
    }
    for (Index k = 0; k < size; ++k)
      ends[size - 1 - k] = {between[k], factors.column_order.empty() ? k : factors.column_order[k]};
    backward_.emplace(device, layout, ends, backward_scales);
  }
  if (has_forward) {
    for (Index k = 0; k < size; ++k) ends[k] = {factors.row_order.empty() ? k : factors.row_order[k], between[k]};
    forward_.emplace(device, forward_layout.get(), ends, forward_scales);
  }
}

void TriangularSolve::set_values(const Scalar *values) {
  if (blocks_) blocks_->set_values(*device_, values);
  if (forward_) forward_->set_values(values);
  if (backward_) backward_->set_values(values);
}

void TriangularSolve::record_steps(Recorder &record, const Scalar *x, Scalar *y) const {
  if (blocks_ && has_diagonal_first_) x = blocks_->times(record, x);
  if (forward_) {
    Scalar *result = backward_ ? record.allocate<Scalar>(size_between_) : y;
    forward_->record(record, x, result);
    x = result;
  }
  if (blocks_ && !has_diagonal_first_) x = blocks_->times(record, x);
  if (backward_) backward_->record(record, x, y);
}

}  // namespace shellgraph
