#include "comm/together.hpp"
#include "kernels/arrays.hpp"
#include "kernels/atomics.hpp"
#include "kernels/launch.hpp"
#include "preconditioners/classical/smoothing_range.hpp"
#include "preconditioners/inverses/diagonal_inverse.hpp"

namespace shellgraph {
namespace {

constexpr int steps_of_skewness = 1024;

// Estimates how far the scaled matrix's eigenvalues lie from the real axis, by a row of its skew part. The matrix may
// be scaled on the left or on both sides, which gives the same eigenvalues, so each pair of entries counts for the
// smaller. The couplings to this rank's rows stand for all of the row's.
SG_HD Real skewness_of_row(CsrPattern pattern, const Scalar *values, const Scalar *scales, Index rows, Index row) {
  Real skew = 0, seen = 0, all = 0;
  for (Index at = pattern.starts[row]; at < pattern.starts[row + 1]; ++at) {
    const Index column = pattern.columns[at];
    if (column == row) continue;
    all += magnitude(values[at]);
    if (column >= rows) continue;
    seen += magnitude(values[at]);
    // A row that has only its diagonal, as for a Dirichlet condition, splits off.
    const Index diagonal = pattern.place_of(column, column), back = pattern.place_of(column, row);
    const Scalar entry_back = back < 0 ? Scalar(0) : conjugate(values[back]);
    if (is_zero(entry_back) && diagonal >= 0 && magnitude(values[diagonal] * scales[column]) > Real(0.999)) continue;
    const Real on_the_left = magnitude(values[at] * scales[row] - entry_back * scales[column]);
    const Real on_both_sides = magnitude(values[at] - entry_back) * root(scales[row]) * root(scales[column]);
    skew += smaller(on_the_left, on_both_sides) / 2;
  }
  return quotient_or_zero(skew * all, seen);
}

// In steps, so that the maximum is one of integers.
int largest_skewness(const DevicePtr &device, LevelMatrix matrix) {
  const Index rows = matrix.pattern.rows();
  const CsrPattern pattern = matrix.pattern.local.view();
  const Buffer<Scalar> all_scales(device, rows);
  const Buffer<int> result(device, 1);
  const Scalar *values = matrix.values, *scales = all_scales.data();
  int *largest = result.data();
  invert_diagonal(*device, rows, {pattern, values}, {}, {false, true, true}, all_scales.data());
  run_for_each(*device, rows, [=] SG_HD(Index row) {
    const Real skewness = skewness_of_row(pattern, values, scales, rows, row);
    const int steps =
        is_finite(skewness) && skewness < 1 ? static_cast<int>(skewness * steps_of_skewness) : steps_of_skewness;
    if (steps > *largest) atomic_max(*largest, steps);
  });
  return read_one(*device, largest);
}

}  // namespace

Spectrum l1_smoothing_range(const Communicator &ranks, LevelMatrix matrix) {
  const Real lowest_smoothed =
      getenv("LOW") ? atof(getenv("LOW")) : 0.15F;  // The coarse levels take care of what lies below.
  const Real centre = (1 + lowest_smoothed) / 2, half_width = (1 - lowest_smoothed) / 2, least_half_width = 0.01F;
  const Real half_height =
      (getenv("SKEW") ? atof(getenv("SKEW")) : 1) *
      static_cast<Real>(largest_on_any_rank(ranks.comm(), largest_skewness(ranks.device(), matrix))) /
      steps_of_skewness;
  const Real focus = std::sqrt(larger(square(half_width) - square(half_height), square(least_half_width)));
  return {centre - focus, centre + focus};
}

}  // namespace shellgraph
