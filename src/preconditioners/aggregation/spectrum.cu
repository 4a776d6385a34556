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
};

// D^-1 A is self-adjoint in the inner product that is weighted with |D|. The vectors are left unscaled.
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
    reduce_product<1>(
        record, product(matrix, current),
        [=] SG_HD(Index i, Scalar value, Scalar * sums) {
          const Real scale = quotient_or_zero<Real>(1, step->norm);
          const Real overlap = k > 0 ? quotient_or_zero(step->norm, step[-1].norm) : 0;
          next[i] = scale * inverse[i] * value - overlap * next[i];
          sums[0] += scale * conjugate(current[i]) * next[i] / magnitude(inverse[i]);
        },
        [=] SG_HD(const Scalar *sums) { step->diagonal = real_part(sums[0]); });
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

}  // namespace

Spectrum estimate_spectrum(const CommunicatorPtr &ranks, const Operator &matrix, const Scalar *inverse_diagonal,
                           int steps) {
  const auto program = std::make_shared<Recorder>(ranks);
  const Buffer<LanczosStep> all_steps(ranks->device(), steps);
  record_lanczos(*program, matrix, inverse_diagonal, steps, all_steps.data());
  Executor executor(program, Executor::Use::once);
  expect_all_ranks(ranks->comm());
  executor.run(ranks->device()->stream());
  executor.finish();
  ranks->check_no_timeout_anywhere();
  std::vector<LanczosStep> found = all_steps.download();
  if (!found.empty() && found.front().norm == 0) return {1, 1};  // The matrix is diagonal.
  const auto is_void = [](LanczosStep step) { return step.norm == 0 || !is_finite(step.norm + step.diagonal); };
  found.erase(std::find_if(found.begin(), found.end(), is_void), found.end());
  return found.empty() ? Spectrum{} : Spectrum{eigenvalue_of(found, 0), eigenvalue_of(found, found.size() - 1)};
}

}  // namespace shellgraph
