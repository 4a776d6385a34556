#include "shell.hpp"

namespace {

Own<Mat> empty_shell() {
  Own<Mat> A;
  OK(MatCreateShellGraph(PETSC_COMM_WORLD, 30, 30, PETSC_DETERMINE, PETSC_DETERMINE, nullptr, A.out()));
  return A;
}

TEST(RowKernel, MistakesAreNamed) {
  const auto A = empty_shell();
  const std::string message = error_of([&] { return MatShellGraphSetKernel(A, "double a = 2;\nreturn a * y[i];"); });
  EXPECT_HAS(message, "kernel(2)");
  EXPECT_HAS(message, "return a * y[i];");
  EXPECT_HAS(error_of([&] { return MatShellGraphSetKernel(A, "x[i];"); }), "missing return");
  EXPECT_HAS(error_of([&] { return MatShellGraphSetKernelParameter(A, "x", 1); }), "is taken");
  OK(MatShellGraphSetKernel(A, "return x[i];"));
  EXPECT_HAS(error_of([&] { return MatShellGraphSetKernelParameter(A, "late", 1); }), "no argument \"late\"");
}

TEST(RowKernel, AssemblesAndSolvesAndFollowsItsArguments) {
  if (!on_gpu()) GTEST_SKIP();
  PetscReal diagonal = 3;
  const TestShell reference(
      30, 30, [&](ShellGraphStream stream, Vec x, Vec y) { return tridiagonal(stream, x, y, -1, diagonal, -2); });
  const auto A = empty_shell();
  const auto above = wavy_vector(A);
  OK(VecSet(above, 2));
  OK(MatShellGraphSetKernelVec(A, "above", above));
  OK(MatShellGraphSetKernelParameter(A, "diagonal", diagonal));
  OK(MatShellGraphSetKernel(
      A, "return diagonal * x[i] - (i > 0 ? x[i - 1] : 0) - (i + 1 < n ? above[i] * x[i + 1] : 0);"));
  SolverPair pair(A, "-pc_type none -ksp_max_it 9");
  Own<Mat> D;
  OK(MatShellGraphComputeOperator(A, MATDENSECUDA, D.out()));
  EXPECT_EQ(distance(D, reference.plain), 0);
  pair.expect_recorded(wavy_vector(A));

  OK(MatShellGraphSetKernelParameter(A, "diagonal", diagonal = 5));
  EXPECT_EQ(pair.expect_recorded(wavy_vector(A)).records, 0);
  OK(MatShellGraphUpdateOperator(A, D));
  EXPECT_EQ(distance(D, reference.plain), 0);
  Own<Mat> copy;
  OK(MatDuplicate(A, MAT_COPY_VALUES, copy.out()));
  OK(MatShift(copy, 1));
  diagonal = 6;
  OK(MatShellGraphUpdateOperator(copy, D));
  EXPECT_EQ(distance(D, reference.plain), 0);
}

// The same statements are the kernel's text and, with PETSc's own types and functions, its oracle.
#define AS_TEXT(...) #__VA_ARGS__
#define AS_CODE(...) __VA_ARGS__
// clang-format off
#define WEIGHT_OF_ROW(AS)                                                      \
  AS(const PetscReal two = 2;                                                  \
     PetscScalar weight = PetscConj(w[i]) / (alpha + two) - w[i] * alpha / two; \
     weight *= PetscAbsScalar(alpha);                                          \
     weight += two / alpha * PetscImaginaryPart(w[i]);                         \
     weight -= PetscRealPart(alpha) * -w[i];                                   \
     if (w[i] != alpha && alpha == +alpha) weight /= alpha;)
// clang-format on

TEST(RowKernel, ScalarArithmeticIsPetscs) {
  const auto A = empty_shell();
  const auto weights = wavy_vector(A);
  PetscScalar alpha = 0.75;
#ifdef PETSC_USE_COMPLEX
  alpha += PetscScalar(0, -1.25);
  OK(VecAXPY(weights, PetscScalar(0, 1), wavy_vector(A, 2)));
#endif
  OK(MatShellGraphSetKernelVec(A, "w", weights));
  OK(MatShellGraphSetKernelParameter(A, "alpha", alpha));
  OK(MatShellGraphSetKernel(A, WEIGHT_OF_ROW(AS_TEXT) "return i < n ? weight * x[i] : 0;"));
  if (!on_gpu()) return;
  const auto x = copy_of(weights);
  const auto y = copy_of(weights);
  const auto expected = copy_of(weights);
  PetscScalar *w = nullptr;
  OK(VecGetArray(expected, &w));
  for (PetscInt i = 0; i < 30; ++i) {
    WEIGHT_OF_ROW(AS_CODE)
    w[i] *= weight;
  }
  OK(VecRestoreArray(expected, &w));
  OK(MatMult(A, x, y));
  EXPECT_LT(distance(y, expected), rounding);
}

TEST(RowKernel, BoundsChecksNameTheArrayAndIndex) {
  if (!on_gpu()) GTEST_SKIP();
  const ScopedOptions checked("-shellgraph_check_bounds");
  const auto A = empty_shell();
  Own<Mat> D;
  OK(MatShellGraphSetKernelVec(A, "weights", wavy_vector(A)));
  OK(MatShellGraphSetKernel(A, "return weights[i + 1] * x[i];"));
  EXPECT_HAS(error_of([&] { return MatShellGraphComputeOperator(A, MATDENSECUDA, D.out()); }), "weights[30]");
}

}  // namespace
