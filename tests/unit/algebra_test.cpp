// Products, transposes and inverses of sparse matrices, against dense arithmetic on the host.
#include <set>

#include "dense.hpp"
#include "operators/algebra/distributed.hpp"
#include "operators/algebra/local_product.hpp"
#include "preconditioners/inverses/gauss_jordan.hpp"

namespace {

using namespace shellgraph;

// Uneven shares, of which the second rank's is empty.
Index first_of_share(Index size, int rank, int ranks) {
  return rank == ranks ? size : size / ranks * (rank == 1 && ranks > 2 ? 2 : rank);
}

// This rank's rows of a matrix that all ranks know. The ghosts come in descending order.
DistributedMatrix share_of(const Communicator &ranks, const Matrix &whole) {
  const auto first_of = [&](Index size, int step) { return first_of_share(size, ranks.rank() + step, ranks.size()); };
  const Index first = first_of(whole.columns, 0), end = first_of(whole.columns, 1);
  DistributedPattern pattern{{}, end - first, {}};
  std::vector<Index> local(whole.columns), starts{0}, columns;
  for (Index j = whole.columns - 1; j >= 0; --j) {
    local[j] = j >= first && j < end ? j - first : pattern.columns();
    if (j < first || j >= end) pattern.ghost_columns.push_back(j);
  }
  const Index *rows = whole.starts.data() + first_of(whole.rows, 0),
              *last = whole.starts.data() + first_of(whole.rows, 1);
  for (const Index *row = rows; row < last; ++row) starts.push_back(row[1] - *rows);
  for (Index at = *rows; at < *last; ++at) columns.push_back(local[whole.indices[at]]);
  pattern.local = DevicePattern(ranks.device(), static_cast<Index>(last - rows), {starts.data(), columns.data()});
  return {pattern, {ranks.device(), Vector(whole.values.begin() + *rows, whole.values.begin() + *last)}};
}

void expect_product(const CommunicatorPtr &ranks, const DistributedPattern &pattern, const Buffer<Scalar> &values,
                    const Vector &x, const Vector &expected) {
  const auto part = [&](const Vector &v) {
    const auto size = static_cast<Index>(v.size());
    return Vector(v.begin() + first_of_share(size, ranks->rank(), ranks->size()),
                  v.begin() + first_of_share(size, ranks->rank() + 1, ranks->size()));
  };
  SparseOperator op(ranks, pattern);
  op.set_values(values.data(), nullptr);
  const Real scale = largest_difference(expected, Vector(expected.size()));
  EXPECT_LE(largest_difference(applied(ranks, op, part(x)), part(expected)), rounding * scale);
}

struct GalerkinCase {
  Index fine, coarse;
  Index spacing;  // Between the entries of a row.
};

// The cases have short rows, rows that outgrow their first hash table, and rows too long for shared memory.
TEST(Products, GalerkinProductsOnAllRanks) {
  const auto ranks = new_communicator();
  for (const auto [fine, coarse, spacing] : {GalerkinCase{11, 6, 3}, {600, 500, 97}, {200, 40, 2}, {12, 3100, 1000}}) {
    SCOPED_TRACE(fine);
    const auto weight = [spacing = spacing](Index i, Index j) {
      return (7 * i + j) % spacing == 0 || i == 5 ? 1.0 + (i + j) % 3 : 0;
    };
    const Matrix A(fine, fine, [](Index i, Index j) {
      return i == j ? 4 : i % 50 == 0 || (i + 3 * j) % 37 == 0 ? -0.5 : 0.0;
    });
    const Matrix P(fine, coarse, weight), R(coarse, fine, [&](Index i, Index j) { return weight(j, i); });
    const DistributedMatrix a = share_of(*ranks, A), p = share_of(*ranks, P);
    if (coarse > 1000) {  // The whole product would be large.
      MatrixProduct product(ranks, a.pattern, p.pattern);
      expect_product(ranks, product.pattern(), product.values(a.values.data(), p.values.data()), wave(coarse),
                     A * (P * wave(coarse)));
      continue;
    }
    GalerkinProduct product(ranks, a.pattern, p.pattern);
    const Buffer<Scalar> r = product.transpose().values(p.values.data());
    expect_product(ranks, product.transpose().pattern(), r, wave(fine), R * wave(fine));
    const Buffer<Scalar> c = product.values(a.values.data(), p.values.data(), r.data());
    expect_product(ranks, product.pattern(), c, wave(coarse), R * (A * (P * wave(coarse))));
    EXPECT_EQ(product.values(a.values.data(), p.values.data(), r.data()).download(), c.download());
  }
}

// On a GPU, many rows take kernels whose tables in shared memory have 32, 128 or 512 columns, or else the general one.
TEST(Products, PatternsOfManyRowsAroundEachCapacity) {
  const DevicePtr device = own_rank()->device();
  constexpr Index rows = 2100;
  const auto band = [&](Index width) {
    std::vector<Index> starts{0}, columns;
    for (Index row = 0; row < rows; ++row) {
      for (Index k = 0; k < (row % 100 == 7 ? width : row % 3); ++k) columns.push_back((row + k) % rows);
      std::sort(columns.begin() + starts.back(), columns.end());
      starts.push_back(static_cast<Index>(columns.size()));
    }
    return std::pair(starts, columns);
  };
  for (const Index width : {5, 31, 32, 33, 127, 128, 129, 511, 512, 513}) {
    const auto left = band(3), right = band(width);
    std::vector<Index> starts{0}, columns;
    for (Index row = 0; row < rows; ++row) {
      std::set<Index> found;
      for (Index at = left.first[row]; at < left.first[row + 1]; ++at) {
        const Index middle = left.second[at];
        found.insert(right.second.begin() + right.first[middle], right.second.begin() + right.first[middle + 1]);
      }
      columns.insert(columns.end(), found.begin(), found.end());
      starts.push_back(static_cast<Index>(columns.size()));
    }
    const DevicePattern product = pattern_of_product(device, {device, rows, {left.first.data(), left.second.data()}},
                                                     {device, rows, {right.first.data(), right.second.data()}}, rows);
    EXPECT_EQ(product.starts()->download(), starts) << width;
    EXPECT_EQ(product.columns()->download(), columns) << width;
  }
}

bool inverts(GaussJordan &inverse, const DevicePtr &device, const Matrix &A) {
  const DevicePattern pattern(device, A.rows, A.pattern());
  const Buffer<Scalar> values(device, A.values);
  inverse.start(pattern.view(), values.data(), epsilon);
  return inverse.has_succeeded();
}

TEST(Inverses, GaussJordanInOneBlockAndStepByStep) {
  const DevicePtr device = own_rank()->device();
  for (const Index size : {1, 40, 130}) {
    const Matrix A = Matrix::tridiagonal(size, 0.3);
    GaussJordan inverse(device, size);
    ASSERT_TRUE(inverts(inverse, device, A));
    Matrix dense(size, size, [](Index, Index) { return 1; });
    const GaussJordan::Rows rows = inverse.make_rows(0, size);
    inverse.write_rows(rows, false);
    dense.values = rows.owned.download();
    EXPECT_LE(largest_difference(dense * (A * wave(size)), wave(size)), rounding);
  }
}

TEST(Inverses, GaussJordanRefusesWhatNeedsExchangesOrIsSingular) {
  const DevicePtr device = own_rank()->device();
  GaussJordan inverse(device, 9);
  EXPECT_FALSE(inverts(inverse, device, {9, 9, [](Index i, Index j) { return i + j == 8 ? 1 : 0; }}));
  const auto neumann = [](Index i, Index j) {
    return i == j ? (i % 8 == 0 ? 0.7 : 1.4) : std::abs(i - j) == 1 ? -0.7 : 0;
  };
  EXPECT_FALSE(inverts(inverse, device, {9, 9, neumann}));
}

}  // namespace
