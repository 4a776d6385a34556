#include "dense.hpp"
#include "operators/nest.hpp"
#include "operators/schur_complement.hpp"
#include "preconditioners/dense_inverse.hpp"
#include "preconditioners/field_sweep.hpp"
#include "preconditioners/incomplete_lu.hpp"
#include "preconditioners/sweep_layout.hpp"
#include "preconditioners/triangular.hpp"

namespace {

using namespace shellgraph;

// A tridiagonal matrix has no fill, so its incomplete factors are exact.
OperatorPtr exact_solve(const CommunicatorPtr &self, const Matrix &A, bool transposed = false,
                        IncompleteLu::Use use = IncompleteLu::Use::both_triangles) {
  IncompleteLu factors(A.rows, A.pattern(), use);
  EXPECT_TRUE(factors.factor(A.values.data(), 0));
  auto solve = std::make_shared<TriangularSolve>(self->device(),
                                                 transposed ? factors.factors().transposed() : factors.factors());
  solve->set_values(factors.values().data());
  return solve;
}

// The even and the odd entries of a vector.
Parts interleaved(const DevicePtr &device, Index size) {
  std::vector<Index> halves[2];
  for (Index i = 0; i < size; ++i) halves[i % 2].push_back(i);
  return {{std::make_shared<Selection>(device, halves[0]), std::make_shared<Selection>(device, halves[1])}, size};
}

TEST(Factors, SolveWithAMatrixAndWithItsTranspose) {
  const auto self = own_rank();
  const Vector x = wave(70);
  const Matrix A = Matrix::tridiagonal(70, 0.3), At = Matrix::tridiagonal(70, -0.3), S = Matrix::tridiagonal(70);
  EXPECT_LE(largest_difference(apply_once(self, *exact_solve(self, A), A * x), x), rounding);
  EXPECT_LE(largest_difference(apply_once(self, *exact_solve(self, A, true), At * x), x), rounding);
  const auto cholesky = exact_solve(self, S, false, IncompleteLu::Use::upper_triangle_for_both);
  EXPECT_LE(largest_difference(apply_once(self, *cholesky, S * x), x), rounding);
}

// The rows of a band that widens have every number of threads, and the two halves put several in one level.
TEST(Factors, LongRowsAreSharedByThreads) {
  const auto self = own_rank();
  const Matrix A(600, 600, [](Index i, Index j) {
    return i == j ? 400.0 : i % 2 == j % 2 && (i % 2 == 0 || i - j == 2) ? std::sin(i + 2.0 * j) : 0;
  });
  EXPECT_LE(largest_difference(apply_once(self, *exact_solve(self, A), A * wave(600)), wave(600)), rounding);
  IncompleteLu factors(A.rows, A.pattern(), IncompleteLu::Use::both_triangles);
  const Triangle lower = factors.factors().lower;
  EXPECT_LT(SweepLayout(lower, Direction::forward).columns.size(), 2 * lower.columns.size());
}

// Many dense blocks on the diagonal make wide levels, in which all rows have the same length.
TEST(Factors, ShortRowsKeepOneThread) {
  const auto self = own_rank();
  for (const auto &[block, most_threads] : {std::pair{4, 1}, std::pair{7, 4}}) {
    const Index size = 3000 * block;
    const Vector x = wave(size);
    std::vector<Index> starts{0}, columns;
    Vector values, b(size);
    for (Index row = 0; row < size; ++row) {
      for (Index column = row / block * block; column < (row / block + 1) * block; ++column) {
        columns.push_back(column);
        values.emplace_back(static_cast<Real>(row == column ? 10 : std::sin(row + 2.0 * column)));
        b[row] += values.back() * x[column];
      }
      starts.push_back(static_cast<Index>(columns.size()));
    }
    IncompleteLu factors(size, {starts.data(), columns.data()}, IncompleteLu::Use::both_triangles);
    ASSERT_TRUE(factors.factor(values.data(), 0));
    TriangularSolve solve(self->device(), factors.factors());
    solve.set_values(factors.values().data());
    EXPECT_LE(largest_difference(apply_once(self, solve, b), x), rounding);
    const auto threads = SweepLayout(factors.factors().lower, Direction::forward).threads_a_row;
    EXPECT_EQ(threads.empty() ? 1 : *std::max_element(threads.begin(), threads.end()), most_threads);
  }
}

TEST(Factors, AZeroOrMissingPivotFails) {
  for (const Matrix &A :
       {Matrix(2, 2, [](Index, Index) { return 1; }), Matrix(2, 2, [](Index i, Index j) { return i ^ j; })})
    EXPECT_FALSE(IncompleteLu(2, A.pattern(), IncompleteLu::Use::both_triangles).factor(A.values.data(), 0));
}

TEST(Factors, ARowsLevelIsItsLongestChain) {
  const Matrix A(5, 5, [](Index i, Index j) { return i == j || std::abs(i - j) == 2 ? 1 : 0; });
  EXPECT_EQ(levels_of_rows(5, A.pattern(), Direction::forward), (std::vector<Index>{0, 0, 1, 1, 2}));
  EXPECT_EQ(levels_of_rows(5, A.pattern(), Direction::backward), (std::vector<Index>{2, 1, 1, 0, 0}));
}

TEST(Blocks, ANestIsTheMatrixOfItsBlocks) {
  const auto self = own_rank();
  const auto entry = [](Index i, Index j) { return i % 2 == 1 && j % 2 == 1 ? 0 : 1 + (3 * i + j) % 5; };
  std::vector<OperatorPtr> blocks(4);
  for (int k = 0; k < 3; ++k)
    blocks[k] = Matrix(4, 4, [&](Index i, Index j) { return entry(2 * i + k / 2, 2 * j + k % 2); }).on(self);
  const NestOperator nest(interleaved(self->device(), 8), interleaved(self->device(), 8), blocks);
  EXPECT_LE(largest_difference(apply_once(self, nest, wave(8)), Matrix(8, 8, entry) * wave(8)), rounding);
}

TEST(Blocks, TheSchurComplementOfCopiesOfOneMatrix) {
  const auto self = own_rank();
  const Matrix A = Matrix::tridiagonal(9, 0.2);
  const Matrix minus_A(9, 9, [](Index i, Index j) {
    return i == j ? -2.5 : std::abs(i - j) == 1 ? 1 - 0.2 * (i - j) : 0.0;
  });
  const SchurComplement without_d(exact_solve(self, A), A.on(self), A.on(self), nullptr);
  const SchurComplement with_d(exact_solve(self, A), A.on(self), A.on(self), A.on(self));
  EXPECT_LE(largest_difference(apply_once(self, without_d, wave(9)), minus_A * wave(9)), rounding);
  EXPECT_LE(largest_difference(apply_once(self, with_d, wave(9)), Vector(9)), rounding);
}

TEST(Blocks, AMultiplicativeSweepSolvesABlockTriangle) {
  const auto self = own_rank();
  const Matrix whole(12, 12, [](Index i, Index j) {
    return i == j ? 2.5 : std::abs(i - j) == 2 ? -1 : i == j + 1 && i % 2 == 1 ? 3 : 0;
  });
  const Matrix coupling(6, 6, [](Index i, Index j) { return i == j ? 3 : 0; });
  const OperatorPtr solve = exact_solve(self, Matrix::tridiagonal(6));
  const FieldSweep sweep(interleaved(self->device(), 12), {{solve, nullptr}, {solve, coupling.on(self)}},
                         FieldSweep::Kind::multiplicative);
  EXPECT_LE(largest_difference(apply_once(self, sweep, whole * wave(12)), wave(12)), rounding);
}

TEST(DenseInverse, FindsTheInverseFromSolves) {
  const auto self = own_rank();
  const Matrix A = Matrix::tridiagonal(7, 0.3);
  std::vector<DenseInverse::Entry> entries;
  for (Index i = 0; i < 7; ++i) {
    for (Index at = A.starts[i]; at < A.starts[i + 1]; ++at) entries.push_back({i, A.indices[at], A.values[at]});
  }
  const OperatorPtr solve = exact_solve(self, A);
  const DenseInverse inverse(MPI_COMM_SELF, 7, entries, [&](const Vector &b) { return apply_once(self, *solve, b); });
  EXPECT_FALSE(inverse.is_drowned());
  EXPECT_LE(largest_difference(inverse.times(A * wave(7)), wave(7)), rounding);
}

}  // namespace
