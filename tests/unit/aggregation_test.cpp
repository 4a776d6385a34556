// The pieces of smoothed aggregation.
#include "dense.hpp"
#include "preconditioners/aggregation/prolongator.hpp"
#include "preconditioners/aggregation/spectrum.hpp"

namespace {

using namespace shellgraph;

Aggregates aggregates_of(const Matrix &A, Index block_size, Real threshold, int distance,
                         const CommunicatorPtr &self = own_rank()) {
  const DistributedPattern pattern{{self->device(), A.rows, A.pattern()}, A.columns, {}};
  const Buffer<Scalar> values(self->device(), A.values);
  return {*self, StrengthGraph(self, pattern, values.data(), block_size, threshold), distance};
}

TEST(Aggregation, AChainIsCutIntoRunsOfTheRightLength) {
  for (const int distance : {1, 2, 3}) {
    const Aggregates aggregates = aggregates_of(Matrix::tridiagonal(300), 1, -1, distance);
    const GlobalIndices of_node = aggregates.of_node.download();
    EXPECT_TRUE(std::is_sorted(of_node.begin(), of_node.end()));
    EXPECT_EQ(of_node.front(), 0);
    EXPECT_EQ(of_node.back(), aggregates.count - 1);
    EXPECT_GE(aggregates.count, 300 / (2 * distance + 1));
    EXPECT_LE(aggregates.count, 300 / (distance + 1));
  }
}

// Blocks of two rows, of which 0 and 1 are coupled strongly, as are 3 and 4.
TEST(Aggregation, WeakEdgesSeparateAndIsolate) {
  const Matrix A(10, 10, [](Index i, Index j) {
    const Index sum = i / 2 + j / 2;
    return i == j ? 2 : std::abs(i / 2 - j / 2) != 1 ? 0 : sum == 1 || sum == 7 ? -0.5 : -0.01;
  });
  EXPECT_EQ(aggregates_of(A, 2, 0.1F, 2).of_node.download(), GlobalIndices({0, 0, -1, 1, 1}));
}

// The third vector is the sum of the others.
TEST(Aggregation, TheProlongatorReproducesTheNearNullSpace) {
  const CommunicatorPtr self = own_rank();
  constexpr Index size = 90;
  std::vector<Real> vectors;
  for (Index i = 0; i < size; ++i) vectors.insert(vectors.end(), {1, static_cast<Real>(i), static_cast<Real>(i + 1)});
  NearNullSpace space{1, 3, {self->device(), vectors}};
  const Aggregates aggregates = aggregates_of(Matrix::tridiagonal(size), 1, -1, 2, self);
  const DistributedMatrix P = tentative_prolongator(self, size, aggregates, {0, 0, 3 * aggregates.count}, space);
  const std::vector<Index> columns = P.pattern.local.columns()->download();
  const std::vector<Real> coarse = space.entries.download();
  const Vector values = P.values.download();
  for (Index k = 0; k < 3 * size; ++k) {
    Scalar sum = 0;
    for (Index at = k / 3 * 3; at < k / 3 * 3 + 3; ++at) sum += values[at] * coarse[3 * columns[at] + k % 3];
    EXPECT_LE(magnitude(sum - vectors[k]), size * rounding);
    EXPECT_TRUE(k % 3 < 2 || is_zero(values[k]));
  }
}

// The eigenvalues of D^-1 A are 1 - 0.8 cos(k pi / (size + 1)).
TEST(Aggregation, LanczosFindsTheEndsOfTheSpectrum) {
  const auto self = own_rank();
  for (const Index size : {1, 3, 200}) {
    const Buffer<Scalar> inverse_diagonal(self->device(), Vector(size, Real(0.4)));
    const Spectrum found = estimate_spectrum(self, *Matrix::tridiagonal(size).on(self), inverse_diagonal.data(), 10);
    const double spread = 0.8 * std::cos(M_PI / (size + 1)), allowed = size < 10 ? 1e-3 : 0.05;
    EXPECT_NEAR(found.highest, 1 + spread, allowed);
    EXPECT_NEAR(found.lowest, 1 - spread, allowed);
  }
}

}  // namespace
