#include <utility>

#include "operators/affine.hpp"
#include "operators/product.hpp"

namespace shellgraph {

AffineOperator::AffineOperator(const DevicePtr &device, OperatorPtr inner, bool has_left, bool has_right)
    : Operator(inner->rows(), inner->columns()),
      device_(device),
      inner_(std::move(inner)),
      coefficients_(device, 2),
      left_(device, has_left ? rows() : 0),
      right_(device, has_right ? columns() : 0) {}

void AffineOperator::set_coefficients(Scalar scale, Scalar shift) {
  Scalar *both = coefficients_.data();
  // As kernel arguments, the two need no wait for the device.
  run_for_each(*device_, 2, [=] SG_HD(Index k) { both[k] = k == 0 ? scale : shift; });
}

void AffineOperator::record_steps(Recorder &record, const Scalar *x, Scalar *y) const {
  const Scaling left{left_.data()}, right{right_.data()};
  const Scalar *coefficients = coefficients_.data();
  if (right.entries) {
    auto *scaled = record.allocate<Scalar>(columns());
    for_each(record, columns(), [=] SG_HD(Index i) { scaled[i] = right(i, x[i]); });
    x = scaled;
  }
  const bool is_square = rows() == columns();
  for_product(record, product(*inner_, x, y), [=] SG_HD(Index i, Scalar value) {
    y[i] = left(i, coefficients[0] * value + (is_square ? coefficients[1] * x[i] : Scalar(0)));
  });
}

}  // namespace shellgraph
