#include "comm/together.hpp"
#include "kernels/arrays.hpp"
#include "kernels/atomics.hpp"
#include "kernels/launch.hpp"
#include "preconditioners/algebraic/independent_set.hpp"
#include "preconditioners/classical/l1_smoothing.hpp"

namespace shellgraph {
namespace {

constexpr int steps_of_skewness = 1024;

struct SquareRows {
  CsrPattern pattern;
  const Scalar *values;
  Index rows;

  SG_HD Scalar entry(Index row, Index column) const {
    const Index at = pattern.place_of(row, column);
    return at < 0 ? Scalar(0) : values[at];
  }
};

// A coupling that goes only one way, as from one field of a system to another, has no part in the eigenvalues, but
// could make the sum so large that the row is hardly smoothed. So well past twice the diagonal, an entry counts for at
// most the geometric mean of itself and its opposite.
SG_HD Scalar inverse_l1_sum(const SquareRows &a, Index row) {
  const Scalar diagonal = a.entry(row, row);
  const Index start = a.pattern.starts[row], end = a.pattern.starts[row + 1];
  Real sum = 0, mutual = 0;
  for (Index at = start; at < end; ++at) sum += magnitude(a.values[at]);
  if (const Real usual = 2 * magnitude(diagonal); sum > usual * Real(1.5) && usual > 0) {
    for (Index at = start; at < end; ++at) {
      const Index column = a.pattern.columns[at];
      const Real own = magnitude(a.values[at]), back = column < a.rows ? magnitude(a.entry(column, row)) : own;
      mutual += back < own ? std::sqrt(own) * std::sqrt(back) : own;
    }
    sum = larger(usual, mutual);
  }
  return sum == 0 ? Real(1) : (real_part(diagonal) < 0 ? -1 : 1) / sum;
}

// Estimates how far the scaled matrix's eigenvalues lie from the real axis, by a row of its skew part. The matrix may
// be scaled on the left or on both sides, which gives the same eigenvalues, so each pair of entries counts for the
// smaller. The couplings to this rank's rows stand for all of the row's.
SG_HD Real skewness_of_row(const SquareRows &a, const Scalar *scales, Index row) {
  Real skew = 0, seen = 0, all = 0;
  for (Index at = a.pattern.starts[row]; at < a.pattern.starts[row + 1]; ++at) {
    const Index column = a.pattern.columns[at];
    const Scalar own = a.values[at];
    if (column == row) continue;
    all += magnitude(own);
    if (column >= a.rows) continue;
    seen += magnitude(own);
    const Scalar back = conjugate(a.entry(column, row));
    // A row that has only its diagonal, as for a Dirichlet condition, splits off.
    if (is_zero(back) && magnitude(a.entry(column, column) * scales[column]) > Real(0.999)) continue;
    const Real on_the_left = magnitude(own * scales[row] - back * scales[column]);
    skew += smaller(on_the_left, magnitude(own - back) * root(scales[row]) * root(scales[column])) / 2;
  }
  return quotient_or_zero(skew * all, seen);
}

// In steps, so that the maximum is one of integers. Of a large matrix, one row from each run of rows is enough.
int largest_skewness(const DevicePtr &device, SquareRows a, const Scalar *scales) {
  const Buffer<int> result(device, 1);
  int *largest = result.data();
  constexpr Index sampled_rows = 1 << 15;
  const Index run = larger(a.rows / sampled_rows, 1);
  run_for_each(*device, a.rows / run, [=] SG_HD(Index k) {
    const Real skewness = skewness_of_row(a, scales, k * run + static_cast<Index>(priority_of(k) % run));
    const int steps =
        is_finite(skewness) && skewness < 1 ? static_cast<int>(skewness * steps_of_skewness) : steps_of_skewness;
    if (steps > *largest) atomic_max(*largest, steps);
  });
  return read_one(*device, largest);
}

}  // namespace

void write_l1_scaling(const Device &device, LevelMatrix matrix, Scalar *scales) {
  const SquareRows a{matrix.pattern.local.view(), matrix.values, matrix.pattern.rows()};
  run_for_each(device, a.rows, [=] SG_HD(Index row) { scales[row] = inverse_l1_sum(a, row); });
}

void prepare_l1_smoothing(const Communicator &ranks, LevelMatrix matrix, Smoothing &smoothing) {
  const DevicePtr &device = ranks.device();
  const SquareRows a{matrix.pattern.local.view(), matrix.values, matrix.pattern.rows()};
  if (!smoothing.scaling) {
    smoothing.scaling = std::make_shared<DiagonalOperator>(device, a.rows);
    write_l1_scaling(*device, matrix, smoothing.scaling->entries());
  }
  const Scalar *scales = smoothing.scaling->entries();
  constexpr Real lowest_smoothed = 0.15F;  // The coarse levels take care of what lies below.
  const Real centre = (1 + lowest_smoothed) / 2, half_width = (1 - lowest_smoothed) / 2, least_half_width = 0.01F;
  const Real half_height =
      static_cast<Real>(largest_on_any_rank(ranks.comm(), largest_skewness(device, a, scales))) / steps_of_skewness;
  const Real focus = std::sqrt(larger(square(half_width) - square(half_height), square(least_half_width)));
  smoothing.spectrum = {centre - focus, centre + focus};
}

}  // namespace shellgraph
