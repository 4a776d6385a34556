#include <random>

#include "factored.hpp"
#include "preconditioners/inverse_of_factors.hpp"

namespace {

using namespace shellgraph;

// Only for a pattern without fill, whose incomplete factors are exact.
void expect_exact(const Matrix &A) {
  const auto self = own_rank();
  const OperatorPtr solve = factored(self, A);
  for (const Real scale : {1, 2, 3}) {  // Launches take turns with two copies of the results.
    Vector x = wave(A.rows);
    for (Scalar &entry : x) entry *= scale;
    EXPECT_LE(largest_difference(apply_once(self, *solve, A * x), x), scale * rounding);
  }
}

// A lower triangular matrix. `earlier(row)` gives ascending columns.
template <class Earlier>
Matrix lower_triangle(Index size, const Earlier &earlier) {
  Matrix A(0, 0, [](Index, Index) { return 0; });
  A.rows = A.columns = size;
  for (Index row = 0; row < size; ++row) {
    const std::vector<Index> columns = earlier(row);
    for (const Index column : columns) {
      A.indices.push_back(column);
      A.values.emplace_back(static_cast<Real>(std::sin(row + 2.0 * column) / static_cast<double>(columns.size())));
    }
    A.indices.push_back(row);
    A.values.emplace_back(Real(2));
    A.starts.push_back(static_cast<Index>(A.indices.size()));
  }
  return A;
}

SweepLayout layout_of(const Matrix &A) {
  return {FactorPattern::of_matrix(A.rows, A.pattern(), Symmetry::none).triangles(false).lower, 132};
}

TEST(Factors, SolveWithAMatrixAndWithItsTranspose) {
  const auto self = own_rank();
  const Vector x = wave(70);
  const Matrix A = Matrix::tridiagonal(70, 0.3), At = Matrix::tridiagonal(70, -0.3);
  expect_exact(A);
  EXPECT_LE(largest_difference(apply_once(self, *factored(self, A, true), At * x), x), rounding);
}

TEST(Factors, CholeskyReadsOneTriangle) {
  const auto self = own_rank();
  const Matrix A = Matrix::tridiagonal(70, 0.3);
  for (const auto &[symmetry, coupling] :
       {std::pair(Symmetry::from_upper, -1.3), std::pair(Symmetry::from_lower, -0.7)}) {
    const Matrix S(70, 70, [off = coupling](Index i, Index j) {
      return i == j ? 2.5 : std::abs(i - j) == 1 ? off : 0;
    });
    const Vector x = apply_once(self, *factored(self, A, false, symmetry), wave(70));
    EXPECT_LE(largest_difference(S * x, wave(70)), 100 * rounding);
  }
}

// The rows of a band that widens have every number of lanes, and the longest are split.
TEST(Factors, RowsOfAllLengths) {
  const Matrix A(600, 600, [](Index i, Index j) {
    return i == j ? 400.0 : i % 2 == j % 2 && (i % 2 == 0 || i - j == 2) ? std::sin(i + 2.0 * j) : 0;
  });
  expect_exact(A);
  EXPECT_GT(layout_of(A).triangle.size(), A.rows);
  EXPECT_LT(layout_of(A).stored_entries, A.indices.size());
}

TEST(Factors, AHubIsSummedByATreeOfExtraRows) {
  constexpr Index size = 20'000;
  const Matrix A = lower_triangle(size, [](Index row) {
    std::vector<Index> columns(row == size - 1 ? row : 0);
    std::iota(columns.begin(), columns.end(), 0);
    return columns;
  });
  expect_exact(A);
  EXPECT_GT(layout_of(A).triangle.size(), size + longest_task_row);
}

TEST(Factors, AGridIsSolvedInStages) {
  constexpr Index edge = 25;
  const Matrix A = lower_triangle(edge * edge * edge, [](Index row) {
    std::vector<Index> columns;
    for (const Index stride : {edge * edge, edge, 1}) {
      if (row / stride % edge > 0) columns.push_back(row - stride);
    }
    return columns;
  });
  expect_exact(A);
  EXPECT_EQ(layout_of(A).schedule.kind, SweepSchedule::Kind::staged);
  EXPECT_GT(layout_of(A).schedule.blocks, 1);
}

TEST(Factors, AShallowTriangleIsSolvedByLevel) {
  constexpr Index level = 10'000;
  std::minstd_rand random;
  const Matrix A = lower_triangle(4 * level, [&](Index row) {
    std::vector<Index> columns(row < level ? 0 : 1 + random() % 9);
    for (std::size_t k = 0; k < columns.size(); ++k)
      columns[k] = (row / level - 1) * level + static_cast<Index>(k * 1000 + random() % 1000);
    return columns;
  });
  expect_exact(A);
  EXPECT_EQ(layout_of(A).schedule.kind, SweepSchedule::Kind::by_level);
}

TEST(Factors, ASmallPivotFailsOrIsShifted) {
  using Shift = PivotRule::Shift;
  const auto self = own_rank();
  const Matrix A(2, 2, [](Index, Index) { return 1; });
  EXPECT_FALSE(factored(self, A));
  EXPECT_FALSE(factored(self, A, false, Symmetry::none, {Shift::nonzero, 0.5, 0.125, false}));
  const auto expect_shifts = [&](const PivotRule &rule, double first, double second) {
    const Matrix shifted(2, 2, [=](Index i, Index j) { return 1 + (i != j ? 0 : i == 0 ? first : second); });
    const OperatorPtr solve = factored(self, A, false, Symmetry::none, rule);
    EXPECT_LE(largest_difference(apply_once(self, *solve, shifted * wave(2)), wave(2)), rounding);
  };
  expect_shifts({Shift::in_place, 0.5, 3}, 0, 3);
  expect_shifts({Shift::nonzero, 0.5, 0.125}, 0.25, 0.25);
  EXPECT_FALSE(
      FactorPattern::of_matrix(2, Matrix(2, 2, [](Index i, Index j) { return i ^ j; }).pattern(), Symmetry::none)
          .has_whole_diagonal());
}

TEST(Factors, GiveTheExplicitInverse) {
  const DevicePtr device = own_rank()->device();
  const Matrix A = Matrix::tridiagonal(9, 0.3);
  const auto pattern = FactorPattern::of_matrix(A.rows, A.pattern(), Symmetry::none);
  IncompleteLu factors(device, pattern, A.pattern(), Symmetry::none);
  factors.matrix_values().upload(A.values.data());
  ASSERT_TRUE(factors.factor({}));
  const Vector inverse = InverseOfFactors(device, pattern.triangles(false)).entries(factors.values());
  for (std::ptrdiff_t j = 0; j < A.rows; ++j) {
    Vector unit(A.rows);
    unit[j] = 1;
    EXPECT_LE(largest_difference(A * Vector(inverse.begin() + j * A.rows, inverse.begin() + (j + 1) * A.rows), unit),
              rounding);
  }
}

TEST(Factors, ARowsLevelIsItsLongestChain) {
  const Matrix A(5, 5, [](Index i, Index j) { return i == j || std::abs(i - j) == 2 ? 1 : 0; });
  EXPECT_EQ(levels_of_rows(5, A.pattern()), (std::vector<Index>{0, 0, 1, 1, 2}));
}

}  // namespace
