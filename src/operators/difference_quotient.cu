#include <utility>

#include "operators/difference_quotient.hpp"
#include "operators/product.hpp"

namespace shellgraph {
namespace {

enum DifferencingSum { square_of_x, magnitudes_of_x, square_of_base, base_times_x, differencing_sums };

// Zero if x is.
SG_HD Scalar differencing_step(DifferenceQuotient::StepRule rule, const Scalar *sums) {
  const Real length = root(sums[square_of_x]);
  if (rule.kind == DifferenceQuotient::StepRule::Kind::walker_pernice)
    return quotient_or_zero(rule.relative_error * std::sqrt(1 + root(sums[square_of_base])), length);
  const Scalar product = sums[base_times_x];
  const Real smallest = rule.smallest_entry * real_part(sums[magnitudes_of_x]);
  // PETSc raises a small product only if it is not negative.
  const bool is_too_small = magnitude(product) < smallest && real_part(product) >= 0;
  return quotient_or_zero((is_too_small ? Scalar(smallest) : product) * rule.relative_error, length * length);
}

}  // namespace

DifferenceQuotient::DifferenceQuotient(const DevicePtr &device, OperatorPtr function)
    : Operator(function->rows(), function->columns()),
      device_(device),
      function_(std::move(function)),
      rule_(device, 1),
      base_(device, columns()),
      value_at_base_(device, rows()),
      latest_step_(device, 1, Memory::mapped) {}

void DifferenceQuotient::set_rule(StepRule rule) {
  StepRule *place = rule_.data();
  run_once({device_->stream(), {}}, [=] SG_HD() { *place = rule; });
}

void DifferenceQuotient::record_steps(Recorder &record, const Scalar *x, Scalar *y) const {
  const StepRule *rule = rule_.data();
  const Scalar *u = base(), *f = value_at_base();
  Scalar *step = record.allocate<Scalar>(), *latest_step = latest_step_.data();
  Scalar *moved = function_->own_input() ? function_->own_input() : record.allocate<Scalar>(columns());
  reduce<differencing_sums>(
      record, columns(),
      [=] SG_HD(Index i, Scalar * sum) {
        sum[square_of_x] += square(x[i]);
        sum[magnitudes_of_x] += magnitude(x[i]);
        sum[square_of_base] += square(u[i]);
        sum[base_times_x] += u[i] * conjugate(x[i]);
      },
      [=] SG_HD(const Scalar *sums) {
        const Scalar h = differencing_step(*rule, sums);
        *step = h;
        if (!is_zero(h)) *latest_step = h;
      });
  for_each(record, columns(), [=] SG_HD(Index i) { moved[i] = u[i] + *step * x[i]; });
  for_rows(record, product(*function_, moved, y).materialize(record), [=] SG_HD(Index i, Scalar value) {
    const Scalar h = *step;
    y[i] = is_zero(h) ? Scalar(0) : (value - f[i]) * (Real(1) / h);
  });
}

}  // namespace shellgraph
