#include <utility>

#include "operators/product.hpp"
#include "solvers/smoother.hpp"

namespace shellgraph {
namespace {

// One smoothing step for one row, given that row of B (b - A x). The next iterate overwrites the previous one.
struct Advance {
  const PolynomialStep *step;
  const Scalar *current;  // Null for zeros.
  bool previous_is_zero;
  bool has_momentum;
  Scalar *next;

  SG_HD void operator()(Index i, Scalar correction) const {
    const Scalar x = current ? current[i] : Scalar(0);
    const Scalar difference = !has_momentum ? Scalar(0) : previous_is_zero ? x : x - next[i];
    next[i] = x + step->momentum * difference + step->weight * correction;
  }
};

}  // namespace

Smoother::Smoother(const DevicePtr &device, OperatorPtr matrix, OperatorPtr preconditioner, int steps, Guess guess)
    : InnerSolve(matrix->rows()),
      matrix_(std::move(matrix)),
      preconditioner_(std::move(preconditioner)),
      guess_(guess),
      steps_(device, steps) {}

void Smoother::set_polynomial(const Polynomial &polynomial) {
  if (polynomial_hash_ == polynomial.hash()) return;
  std::vector<PolynomialStep> all(steps_.size());
  PolynomialStep step{};
  for (int k = 0; k < swaps(); ++k) all[k] = step = polynomial.step(k, step);
  steps_.upload(all.data());
  polynomial_hash_ = polynomial.hash();
}

void Smoother::record_step(Recorder &record, int k, bool started_at_zero, const Scalar *b, const Iterates &x) const {
  const Advance advance{steps_.data() + k, x.is_zero ? nullptr : x.current, started_at_zero && k == 1, k > 0, x.other};
  if (x.is_zero) return for_product(record, product(*preconditioner_, b), advance);
  if (const auto scaling = as_scaling(*preconditioner_)) {
    const Scaling diagonal = *scaling;
    return for_product(record, product(*matrix_, x.current),
                       [=] SG_HD(Index i, Scalar ax) { advance(i, diagonal(i, b[i] - ax)); });
  }
  auto *residual = record.allocate<Scalar>(rows());
  add_product(record, b, -1, *matrix_, x.current, residual);
  for_product(record, product(*preconditioner_, residual), advance);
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
