// Classical multigrid's coarse points and interpolation.
#include "preconditioners/classical/classical.hpp"

#include "dense.hpp"

namespace {

using namespace shellgraph;

constexpr Index cells_an_edge = 24;

// A Laplacian whose rows sum to zero, with `along_y` times the coefficient along x.
Matrix neumann_laplacian(double along_y) {
  const auto coupling = [=](Index i, Index j) {
    const bool is_same_line = i / cells_an_edge == j / cells_an_edge;
    return std::abs(i - j) == 1 && is_same_line ? 1.0 : std::abs(i - j) == cells_an_edge ? along_y : 0.0;
  };
  constexpr Index size = cells_an_edge * cells_an_edge;
  return {size, size, [=](Index i, Index j) {
            double sum = 0;
            for (Index k = 0; k < size && i == j; ++k) sum += coupling(i, k);
            return sum - coupling(i, j);
          }};
}

Matrix classical_interpolation(const Matrix &A, ClassicalSettings settings) {
  const CommunicatorPtr self = own_rank();
  const DistributedPattern pattern{{self->device(), A.rows, A.pattern()}, A.columns, {}};
  const Buffer<Scalar> values(self->device(), A.values);
  const LevelMatrix level{pattern, values.data(), nullptr};
  const auto coarsener = make_classical(self, settings);
  const auto coarse = static_cast<Index>(coarsener->choose(level, 0));
  const DistributedMatrix on_device = coarsener->interpolation(level, {}, {0, 0, coarse});
  Matrix P(A.rows, coarse, [](Index, Index) { return 0; });
  P.starts = on_device.pattern.local.starts()->download();
  P.indices = on_device.pattern.local.columns()->download();
  P.values = on_device.values.download();
  return P;
}

TEST(Classical, ATruncatedInterpolationKeepsConstants) {
  const Matrix A = neumann_laplacian(1);
  Index fewest_columns = A.rows / 2;
  for (const int aggressive_levels : {0, 1}) {
    const Matrix P = classical_interpolation(A, {{0.25F, 1}, {3, 0}, aggressive_levels});
    EXPECT_LE(largest_difference(P * Vector(P.columns, 1), Vector(A.rows, 1)), rounding);
    for (Index row = 0; row < P.rows; ++row) EXPECT_LE(P.starts[row + 1] - P.starts[row], 3);
    EXPECT_LT(P.columns, std::exchange(fewest_columns, P.columns / 2));
  }
}

// Coarse points are numbered in the order of the rows, so lines that share none have ranges that follow each other.
TEST(Classical, InterpolatesOnlyAlongStrongCouplings) {
  const Matrix P = classical_interpolation(neumann_laplacian(0.001), {});
  Index last_of_line_before = -1;
  for (Index first_row = 0; first_row < P.rows; first_row += cells_an_edge) {
    const auto [lowest, highest] = std::minmax_element(P.indices.begin() + P.starts[first_row],
                                                       P.indices.begin() + P.starts[first_row + cells_an_edge]);
    EXPECT_EQ(*lowest, last_of_line_before + 1);
    EXPECT_GE(*highest - *lowest + 1, cells_an_edge / 3);
    last_of_line_before = *highest;
  }
}

}  // namespace
