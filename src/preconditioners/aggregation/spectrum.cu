#include <algorithm>
#include <cfloat>

#include "kernels/comparison.hpp"
#include "operators/product.hpp"
#include "preconditioners/aggregation/spectrum.hpp"
#include "runtime/executor.hpp"

namespace shellgraph {
namespace {

// One row of the tridiagonal matrix. `norm` is that of the step's vector before it is scaled, which is also the entry
// beside the diagonal, towards the row before. It is zero once the vectors span an invariant subspace.
struct LanczosStep {
  Real norm, diagonal;
  Real asymmetry;  // By how much the entry above the diagonal differs from `norm`.
};

// For a symmetric matrix, D^-1 A is self-adjoint in the inner product that is weighted with |D|. The vectors are left
// unscaled.
void record_lanczos(Recorder &record, const Operator &matrix, const Scalar *inverse, int count, LanczosStep *steps) {
  const Index size = matrix.rows();
  Scalar *previous = record.allocate<Scalar>(size), *current = record.allocate<Scalar>(size);
  const int seed = record.ranks().rank();
  for_each(record, size, [=] SG_HD(Index i) { previous[i] = noise(seed, i) * root(inverse[i]); });
  // A Dirichlet row whose column was not eliminated spoils the symmetry. A step of Jacobi's iteration makes the vector
  // zero in such rows, and all later vectors stay so.
  reduce_product<1>(
      record, product(matrix, previous),
      [=] SG_HD(Index i, Scalar value, Scalar * sums) {
        const Scalar entry = previous[i] - inverse[i] * value;
        current[i] = magnitude(entry) <= 8 * epsilon * magnitude(previous[i]) ? Scalar(0) : entry;
        sums[0] += square(current[i]) / magnitude(inverse[i]);
      },
      [=] SG_HD(const Scalar *sums) { steps[0].norm = root(sums[0]); });
  for (int k = 0; k < count; ++k, std::swap(previous, current)) {
    LanczosStep *step = steps + k;
    Scalar *next = previous;
    reduce_product<2>(
        record, product(matrix, current),
        [=] SG_HD(Index i, Scalar value, Scalar * sums) {
          const Real scale = quotient_or_zero<Real>(1, step->norm);
          const Real overlap = k > 0 ? quotient_or_zero(step->norm, step[-1].norm) : 0;
          const Scalar image = scale * inverse[i] * value;
          sums[1] += conjugate(next[i]) * image / magnitude(inverse[i]);
          next[i] = image - overlap * next[i];
          sums[0] += scale * conjugate(current[i]) * next[i] / magnitude(inverse[i]);
        },
        [=] SG_HD(const Scalar *sums) {
          step->diagonal = real_part(sums[0]);
          step->asymmetry = k > 0 ? magnitude(quotient_or_zero(sums[1], step[-1].norm) - step->norm) : 0;
        });
    if (k + 1 == count) break;
    reduce<1>(
        record, size,
        [=] SG_HD(Index i, Scalar * sums) {
          next[i] -= quotient_or_zero(step->diagonal, step->norm) * current[i];
          sums[0] += square(next[i]) / magnitude(inverse[i]);
        },
        [=] SG_HD(const Scalar *sums) {
          const Real norm = root(sums[0]);
          step[1].norm = is_finite(norm) && norm > std::sqrt(epsilon) * std::fabs(step->diagonal) ? norm : 0;
        });
  }
}

// By bisection on the signs of the pivots of T - x.
Real eigenvalue_of(const std::vector<LanczosStep> &steps, std::size_t number) {
  double bound = 0;
  for (std::size_t k = 0; k < steps.size(); ++k)
    bound += std::fabs(steps[k].diagonal) + (k > 0 ? 2 * steps[k].norm : 0);
  double low = -bound, high = bound;
  for (int halving = 0; halving < DBL_MANT_DIG; ++halving) {
    const double middle = (low + high) / 2;
    double pivot = 1;
    std::size_t below = 0;
    for (std::size_t k = 0; k < steps.size(); ++k) {
      pivot = steps[k].diagonal - middle - (k > 0 ? double{steps[k].norm} * steps[k].norm / pivot : 0);
      if (std::fabs(pivot) < FLT_MIN) pivot = FLT_MIN;
      below += pivot < 0 ? 1 : 0;
    }
    (below > number ? high : low) = middle;
  }
  return static_cast<Real>(high);
}

Spectrum extremes_of(std::vector<LanczosStep> steps) {
  const auto is_void = [](LanczosStep step) { return step.norm == 0 || !is_finite(step.norm + step.diagonal); };
  steps.erase(std::find_if(steps.begin(), steps.end(), is_void), steps.end());
  return steps.empty() ? Spectrum{} : Spectrum{eigenvalue_of(steps, 0), eigenvalue_of(steps, steps.size() - 1)};
}

// Arnoldi's method with modified Gram-Schmidt. `hessenberg` has `count` columns of `count + 1` entries.
void record_arnoldi(Recorder &record, const Operator &matrix, const Scalar *inverse, int count, Scalar *hessenberg) {
  const Index size = matrix.rows();
  const int seed = record.ranks().rank();
  std::vector<Scalar *> basis(count + 1);
  for (Scalar *&vector : basis) vector = record.allocate<Scalar>(size);
  // What is left of a vector in the span of the basis is rounding error. It is dropped, and all later columns are zero.
  const auto normalize = [&](Scalar *v, Scalar *norm, const Scalar *diagonal) {
    reduce<1>(
        record, size, [=] SG_HD(Index i, Scalar * sums) { sums[0] += square(v[i]); },
        [=] SG_HD(const Scalar *sums) {
          *norm = diagonal && root(sums[0]) <= std::sqrt(epsilon) * magnitude(*diagonal) ? 0 : root(sums[0]);
        });
    for_each(record, size, [=] SG_HD(Index i) { v[i] = quotient_or_zero(v[i], real_part(*norm)); });
  };
  Scalar *start = basis.front();
  for_each(record, size, [=] SG_HD(Index i) { start[i] = noise(seed, i); });
  normalize(start, record.allocate<Scalar>(), nullptr);
  for (int k = 0; k < count; ++k) {
    Scalar *next = basis[k + 1], *column = hessenberg + std::ptrdiff_t{k} * (count + 1);
    for_product(record, product(matrix, basis[k]), [=] SG_HD(Index i, Scalar value) { next[i] = inverse[i] * value; });
    for (int j = 0; j <= k; ++j) {
      const Scalar *earlier = basis[j];
      reduce<1>(
          record, size, [=] SG_HD(Index i, Scalar * sums) { sums[0] += conjugate(earlier[i]) * next[i]; },
          [=] SG_HD(const Scalar *sums) { column[j] = sums[0]; });
      for_each(record, size, [=] SG_HD(Index i) { next[i] -= column[j] * earlier[i]; });
    }
    normalize(next, column + k + 1, column + k);
  }
}

// Those of the square part of H, by Lanczos's method on H^H H.
Spectrum extreme_singular_values(const std::vector<Scalar> &hessenberg, int count) {
  const auto entry = [&](int i, int j) { return hessenberg[std::size_t{1} * j * (count + 1) + i]; };
  int size = 1;
  while (size < count && !is_zero(entry(size, size - 1))) ++size;
  std::vector<Scalar> previous(size), current(size, Real(1) / std::sqrt(static_cast<Real>(size)));
  std::vector<LanczosStep> steps;
  for (Real norm = 1; static_cast<int>(steps.size()) < size; std::swap(previous, current)) {
    std::vector<Scalar> image(size);
    Real diagonal = 0, squares = 0;
    for (int i = 0; i < size; ++i) {
      for (int j = 0; j < size; ++j) image[i] += entry(i, j) * current[j];
      diagonal += square(image[i]);
    }
    steps.push_back({norm, diagonal, 0});
    for (int j = 0; j < size; ++j) {
      previous[j] = -norm * previous[j] - diagonal * current[j];
      for (int i = 0; i < size; ++i) previous[j] += conjugate(entry(i, j)) * image[i];
      squares += square(previous[j]);
    }
    norm = std::sqrt(squares);
    if (!std::isgreater(norm, std::sqrt(epsilon) * diagonal)) break;
    for (Scalar &value : previous) value /= norm;
  }
  const Spectrum squared = extremes_of(steps);
  return {std::sqrt(std::max<Real>(squared.lowest, 0)), std::sqrt(std::max<Real>(squared.highest, 0))};
}

template <class Result, class Record>
std::vector<Result> results_of(const CommunicatorPtr &ranks, int count, const Record &record) {
  const auto program = std::make_shared<Recorder>(ranks);
  const Buffer<Result> results(ranks->device(), count);
  record(*program, results.data());
  Executor executor(program, Executor::Use::once);
  expect_all_ranks(ranks->comm());
  executor.run(ranks->device()->stream());
  executor.finish();
  ranks->check_no_timeout_anywhere();
  return results.download();
}

}  // namespace

Spectrum estimate_spectrum(const CommunicatorPtr &ranks, const Operator &matrix, const Scalar *inverse_diagonal,
                           int steps) {
  const auto found = results_of<LanczosStep>(ranks, steps, [&](Recorder &record, LanczosStep *results) {
    record_lanczos(record, matrix, inverse_diagonal, steps, results);
  });
  if (!found.empty() && found.front().norm == 0) return {1, 1};  // The matrix is diagonal.
  const auto is_asymmetric = [](LanczosStep step) {
    return std::isgreater(step.asymmetry, 10 * std::sqrt(epsilon) * (std::fabs(step.diagonal) + step.norm));
  };
  if (std::none_of(found.begin(), found.end(), is_asymmetric)) return extremes_of(found);
  const int count = std::min(steps, 30);  // GAMG's own estimate restarts there.
  const auto hessenberg = results_of<Scalar>(ranks, count * (count + 1), [&](Recorder &record, Scalar *results) {
    record_arnoldi(record, matrix, inverse_diagonal, count, results);
  });
  return extreme_singular_values(hessenberg, count);
}

Buffer<Scalar> sample_of_scaled(const DevicePtr &device, LevelMatrix matrix, const Scalar *inverse_diagonal) {
  Buffer<Scalar> all(device, matrix.pattern.rows());
  const CsrPattern pattern = matrix.pattern.local.view();
  const Scalar *values = matrix.values;
  Scalar *sample = all.data();
  run_for_each(*device, matrix.pattern.rows(), [=] SG_HD(Index row) {
    Scalar sum = 0;
    for (Index at = pattern.starts[row]; at < pattern.starts[row + 1]; ++at)
      sum += values[at] * noise(1, pattern.columns[at]);
    sample[row] = sum * inverse_diagonal[row];
  });
  return all;
}

}  // namespace shellgraph
