#include <utility>

#include "operators/gathering.hpp"
#include "operators/row_update.hpp"
#include "solvers/smoother.hpp"

namespace shellgraph {

Smoother::Smoother(const DevicePtr &device, OperatorPtr matrix, OperatorPtr preconditioner, int steps, Guess guess)
    : InnerSolve(matrix->rows()),
      matrix_(std::move(matrix)),
      preconditioner_(std::move(preconditioner)),
      guess_(guess),
      steps_(std::make_shared<Buffer<PolynomialStep>>(device, steps)) {}

OperatorPtr Smoother::gathered(Gathering &gathering) const {
  OperatorPtr matrix = gathering.whole(matrix_);
  const auto whole =
      std::make_shared<Smoother>(gathering.self()->device(), matrix, gathering.whole(preconditioner_), 0, guess_);
  whole->steps_ = steps_;
  return whole;
}

void Smoother::set_polynomial(const Polynomial &polynomial) {
  if (polynomial_hash_ == polynomial.hash()) return;
  std::vector<PolynomialStep> all(steps_->size());
  PolynomialStep step{};
  for (int k = 0; k < swaps(); ++k) all[k] = step = polynomial.step(k, step);
  steps_->upload(all.data());
  polynomial_hash_ = polynomial.hash();
}

void Smoother::record_step(Recorder &record, int k, bool started_at_zero, const Scalar *b, const Iterates &x) const {
  using Previous = RowUpdate::Previous;
  // The next iterate overwrites the previous one.
  const Previous previous = k == 0 ? Previous::unused : started_at_zero && k == 1 ? Previous::zero : Previous::in_next;
  RowUpdate update{x.other, x.is_zero ? nullptr : x.current, 0, steps_->data() + k, previous};
  if (x.is_zero) return record_update(record, product(*preconditioner_, b), update);
  if (const auto scaling = as_scaling(*preconditioner_); scaling && !as_scaling(*matrix_)) {
    update.b = b;
    update.scaling = *scaling;
    return record_update(record, product(*matrix_, x.current), update);
  }
  auto *residual = record.allocate<Scalar>(rows());
  add_product(record, b, -1, *matrix_, x.current, residual);
  record_update(record, product(*preconditioner_, residual), update);
}

void Smoother::improve(Recorder &record, const Scalar *b, Iterates &x) const {
  const bool starts_at_zero = x.is_zero = x.is_zero || guess_ == Guess::ignored;
  for (int k = 0; k < swaps(); ++k) {
    record.in_scope(&steps_, [&] { record_step(record, k, starts_at_zero, b, x); });
    x = {x.other, x.current, false};
  }
}

void Smoother::record_steps(Recorder &record, const Scalar *b, Scalar *x) const {
  auto *second = record.allocate<Scalar>(rows());
  Iterates iterates = swaps() % 2 == 0 ? Iterates{x, second, true} : Iterates{second, x, true};
  improve(record, b, iterates);
}

}  // namespace shellgraph
