#include <utility>

#include "operators/multigrid.hpp"
#include "operators/product.hpp"

namespace shellgraph {
namespace {

// One step of a smoother, given a row of B (b - A x). Null iterates are zero, or have no momentum.
struct Advance {
  const PolynomialStep *step;
  const Scalar *current;
  bool previous_is_zero;
  bool has_momentum;
  Scalar *next;

  SG_HD void operator()(Index i, Scalar correction) const {
    const Scalar x = current ? current[i] : Scalar(0);
    const Scalar difference = !has_momentum ? Scalar(0) : previous_is_zero ? x : x - next[i];
    next[i] = x + step->momentum * difference + step->weight * correction;
  }
};

void record_residual(Recorder &record, const Operator &matrix, const Scalar *b, const Scalar *x, Scalar *residual) {
  for_product(record, product(matrix, x, residual), [=] SG_HD(Index i, Scalar ax) { residual[i] = b[i] - ax; });
}

void add_product(Recorder &record, const Product &correction, bool x_is_zero, Scalar *x) {
  for_product(record, correction, [=] SG_HD(Index i, Scalar value) { x[i] = x_is_zero ? value : x[i] + value; });
}

}  // namespace

Smoother::Smoother(const DevicePtr &device, OperatorPtr matrix, OperatorPtr preconditioner, int steps)
    : matrix_(std::move(matrix)), preconditioner_(std::move(preconditioner)), steps_(device, steps) {}

void Smoother::set_polynomial(const Polynomial &polynomial) {
  std::vector<Real> values{static_cast<Real>(polynomial.kind), polynomial.scale, polynomial.lowest, polynomial.highest};
  if (values == polynomial_) return;
  std::vector<PolynomialStep> all(steps_.size());
  PolynomialStep step{};
  for (int k = 0; k < steps(); ++k) all[k] = step = polynomial.step(k, step);
  steps_.upload(all.data());
  polynomial_ = std::move(values);
}

void Smoother::apply(Recorder &record, const Scalar *b, Iterates &x, Scalar *residual, Scalar *work) const {
  const auto scaling = as_scaling(*preconditioner_);
  const bool starts_at_zero = x.is_zero;
  for (int k = 0; k < steps(); ++k) {
    const Advance advance{steps_.data() + k, x.is_zero ? nullptr : x.current, starts_at_zero && k == 1, k > 0, x.other};
    if (x.is_zero) {
      for_product(record, product(*preconditioner_, b, work), advance);
    } else if (scaling) {
      const Scaling diagonal = *scaling;
      for_product(record, product(*matrix_, x.current, work),
                  [=] SG_HD(Index i, Scalar ax) { advance(i, diagonal(i, b[i] - ax)); });
    } else {
      record_residual(record, *matrix_, b, x.current, residual);
      for_product(record, product(*preconditioner_, residual, work), advance);
    }
    x = {x.other, x.current, false};
  }
}

MultigridOperator::MultigridOperator(const DevicePtr &device, std::vector<Level> levels, OperatorPtr coarse_solve,
                                     int cycles)
    : Operator(levels.front().matrix->rows(), levels.front().matrix->rows()),
      levels_(std::move(levels)),
      coarse_solve_(std::move(coarse_solve)),
      cycles_(cycles) {
  for (const Level &level : levels_) {
    const auto fine = [&] { return Buffer<Scalar>(device, level.matrix->rows()); };
    const auto coarse = [&] { return Buffer<Scalar>(device, level.restriction ? level.restriction->rows() : 0); };
    vectors_.push_back({fine(), fine(), fine(), coarse(), coarse()});
  }
}

void MultigridOperator::apply(Recorder &record, const Scalar *b, Scalar *x) const { solve(record, 0, cycles_, b, x); }

void MultigridOperator::solve(Recorder &record, std::size_t index, int cycles, const Scalar *b, Scalar *x) const {
  if (index == levels_.size()) return coarse_solve_->apply(record, b, x);
  const Level &level = levels_[index];
  const Vectors &v = vectors_[index];
  // Start so that the last step writes to x.
  const bool ends_in_other = cycles * (level.before->steps() + (level.after ? level.after->steps() : 0)) % 2 == 1;
  Smoother::Iterates iterates{ends_in_other ? v.other.data() : x, ends_in_other ? x : v.other.data(), true};
  for (int cycle = 0; cycle < cycles; ++cycle) {
    level.before->apply(record, b, iterates, v.residual.data(), v.work.data());
    if (!coarse_solve_) continue;
    if (!iterates.is_zero) record_residual(record, *level.matrix, b, iterates.current, v.residual.data());
    level.restriction->apply(record, iterates.is_zero ? b : v.residual.data(), v.coarse_b.data());
    solve(record, index + 1, level.coarse_cycles, v.coarse_b.data(), v.coarse_x.data());
    add_product(record, product(*level.interpolation, v.coarse_x.data(), v.work.data()), iterates.is_zero,
                iterates.current);
    iterates.is_zero = false;
    level.after->apply(record, b, iterates, v.residual.data(), v.work.data());
  }
}

double MultigridOperator::flops() const {
  if (!coarse_solve_) return cycles_ * levels_.front().before->flops();
  double total = 0;
  double visits = cycles_;
  for (const Level &level : levels_) {
    total += visits *
             (level.before->flops() + level.after->flops() + level.restriction->flops() + level.interpolation->flops());
    visits *= level.coarse_cycles;
  }
  return total + visits * coarse_solve_->flops();
}

}  // namespace shellgraph
