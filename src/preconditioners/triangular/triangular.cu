#include "preconditioners/triangular/triangular.hpp"

namespace shellgraph {
namespace {

// Solves with (1 + L) D (1 + U), whose factors are in one block, by rows, with the inverse of D on the diagonal. The
// loops have a fixed length, so that the unknowns stay in registers.
SG_HD void solve_within_node(Index width, const Scalar *factors, const Scalar *x, Scalar *y) {
  Scalar unknowns[widest_node] = {};
  for (Index i = 0; i < widest_node; ++i) {
    if (i >= width) continue;
    unknowns[i] = x[i];
    for (Index k = 0; k < i; ++k) unknowns[i] -= factors[i * width + k] * unknowns[k];
  }
  for (Index i = widest_node - 1; i >= 0; --i) {
    if (i >= width) continue;
    Scalar sum = factors[i * width + i] * unknowns[i];
    for (Index k = i + 1; k < widest_node; ++k) {
      if (k < width) sum -= factors[i * width + k] * unknowns[k];
    }
    y[i] = unknowns[i] = sum;
  }
}

}  // namespace

const Scalar *InverseBlocks::times(Program &program, const Scalar *x) const {
  const Index size = pattern_.rows();
  const Index *starts = pattern_.view().starts, *columns = pattern_.view().columns;
  const Scalar *values = values_.data();
  auto *y = program.allocate<Scalar>(size);
  if (const Index width = node_width_; width > 0) {
    for_each(program, size / width, [=] SG_HD(Index node) {
      const Index first = node * width;
      solve_within_node(width, values + starts[first], x + first, y + first);
    });
    return y;
  }
  for_each(program, size, [=] SG_HD(Index row) {
    Scalar sum = 0;
    for (Index at = starts[row]; at < starts[row + 1]; ++at) sum += values[at] * x[columns[at]];
    y[row] = sum;
  });
  return y;
}

TriangularSolve::TriangularSolve(const DevicePtr &device, TriangularFactors factors)
    : Operator(factors.lower.pattern.rows(), factors.lower.pattern.rows()),
      device_(device),
      has_diagonal_first_(factors.has_diagonal_first),
      flops_(2.0 * static_cast<double>(factors.lower.sources.size() + factors.reversed_upper.sources.size() +
                                       factors.inverse_diagonal.sources.size()) -
             rows()),
      size_between_(rows()) {
  const Index *scales = nullptr;
  if (factors.inverse_diagonal.pattern.entries() > rows()) {
    blocks_.emplace(device, std::move(factors.inverse_diagonal), factors.node_width);
  } else {
    scales = factors.inverse_diagonal.sources.data();
  }
  const bool has_forward = has_diagonal_first_ || factors.lower.sources.size() > 0 || factors.row_order.size() > 0;
  const bool has_backward =
      !has_diagonal_first_ || factors.reversed_upper.sources.size() > 0 || factors.column_order.size() > 0;

  DevicePattern::Array positions;  // It keeps `between` alive.
  const Index *between = nullptr;  // Where each unknown is between the sweeps.
  if (has_backward) {
    SweepLayout layout = SweepLayout::of(device, std::move(factors.reversed_upper), true, device->multiprocessors());
    // If the unknowns can lie in the order of the second sweep, both sweeps' accesses are nearly contiguous.
    if (has_forward && (has_diagonal_first_ || !blocks_)) {
      positions = layout.positions;
      between = positions->data();
      size_between_ = layout.rows;
    }
    backward_.emplace(device, std::move(layout),
                      Sweep::Places{between, factors.column_order.data(), has_diagonal_first_ ? nullptr : scales});
  }
  if (has_forward) {
    forward_.emplace(device, SweepLayout::of(device, std::move(factors.lower), false, device->multiprocessors()),
                     Sweep::Places{factors.row_order.data(), between, has_diagonal_first_ ? scales : nullptr});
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
