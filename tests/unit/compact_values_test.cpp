// The forms of a matrix's values that take fewer bytes.
#include "dense.hpp"
#include "kernels/arrays.hpp"
#include "operators/narrowed.hpp"

namespace {

using namespace shellgraph;

// Symmetric, with values that single precision cannot hold.
Matrix banded(Index size) {
  Matrix A(0, 0, [](Index, Index) { return 0; });
  A.rows = A.columns = size;
  for (Index i = 0; i < size; ++i) {
    for (const Index j : {i - 4001, i - 67, i - 1, i, i + 1, i + 67, i + 4001}) {
      if (j < 0 || j >= size) continue;
      A.indices.push_back(j);
      A.values.emplace_back(Real((i + j) % 11 + 1) / 7);
    }
    A.starts.push_back(static_cast<Index>(A.indices.size()));
  }
  return A;
}

// The forms that a product with the current values would read.
int usable_forms(const CommunicatorPtr &self, const Operator &op, bool is_narrow) {
  Program program(self->device());
  program.reads_single_precision = is_narrow;
  const auto *format = std::get<const RowFormat<SparseProduct> *>(op.row_form());
  const CompactView compact = format->all_rows(program, nullptr).matrix.compact;
  return compact.forms == 0 ? 0 : compact.forms & ~read_one(*self->device(), compact.flaws);
}

std::shared_ptr<SparseOperator> writable(const OperatorPtr &op) {
  return std::const_pointer_cast<SparseOperator>(std::static_pointer_cast<const SparseOperator>(op));
}

TEST(CompactValues, HalfOfALargeMatrixIsReadWhileItIsSymmetric) {
  const auto self = own_rank();
  Matrix A = banded(450'001);
  const Vector x = wave(A.rows);
  const auto op = writable(A.on(self));
  Scalar &below = A.values[A.starts[300'000]];
  const Scalar symmetric = below;
  for (const Scalar value : {symmetric, Scalar(5), symmetric}) {
    below = value;
    op->upload_values(A.values.data(), nullptr);
    EXPECT_EQ(usable_forms(self, *op, false), value == symmetric ? CompactView::half : 0);
    EXPECT_LE(largest_difference(applied(self, *op, x), A * x), rounding);
    EXPECT_LE(largest_difference(applied(self, Narrowed(op), x), A * x), rounding + Real(1e-6));
  }
}

TEST(CompactValues, AMatrixThatStartsAsymmetricGetsNoHalf) {
  const auto self = own_rank();
  Matrix A = banded(450'001);
  const auto with_half = A.on(self);
  const std::size_t bytes = self->device()->bytes_in_use();
  A.values[1] = 3;
  const auto without = A.on(self);
  EXPECT_EQ(usable_forms(self, *without, false), 0);
  EXPECT_LT(self->device()->bytes_in_use() - bytes, 0.7 * bytes);
}

TEST(CompactValues, SinglePrecisionIsReadWhileTheValuesFitIt) {
  if (sizeof(Real) == sizeof(float)) GTEST_SKIP();
  const auto self = own_rank();
  const Matrix A = banded(5000);
  const Vector x = wave(A.rows);
  const auto op = writable(A.on(self));
  for (const double scale : {1.0, 1e60, 1e-60, 1.0}) {
    Matrix scaled = A;
    for (Scalar &value : scaled.values) value *= static_cast<Real>(scale);
    op->upload_values(scaled.values.data(), nullptr);
    const double error = largest_difference(applied(self, Narrowed(op), x), scaled * x) / scale;
    EXPECT_EQ(usable_forms(self, *op, true), scale == 1 ? CompactView::narrow : 0);
    EXPECT_LE(error, scale == 1 ? 1e-6 : rounding);
    EXPECT_GE(error, scale == 1 ? 1e-9 : 0);
    EXPECT_LE(largest_difference(applied(self, *op, x), scaled * x) / scale, rounding);
  }
}

}  // namespace
