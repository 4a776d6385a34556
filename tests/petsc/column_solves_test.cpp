// KSPMatSolve() against stock PETSc's.
#include "support.hpp"

namespace {

// The columns differ in how many iterations they take, and one is zero.
Own<Mat> right_hand_sides(Mat A, PetscInt count, PetscInt padding = 0) {
  Own<Mat> B;
  PetscInt rows = 0;
  VecType type = nullptr;
  OK(MatGetLocalSize(A, &rows, nullptr));
  OK(MatGetVecType(A, &type));
  OK(MatCreateDenseFromVecType(PETSC_COMM_WORLD, type, rows, PETSC_DECIDE, PETSC_DETERMINE, count, rows + padding,
                               nullptr, B.out()));
  for (PetscInt k = 0; k < count; ++k) {
    Vec column = nullptr;
    OK(MatDenseGetColumnVecWrite(B, k, &column));
    OK(VecCopy(wavy_vector(A, static_cast<PetscReal>(k)), column));
    if (k % 5 == 2) OK(VecScale(column, k == 2 ? 0 : 1e-3));
    OK(MatDenseRestoreColumnVecWrite(B, k, &column));
  }
  assemble(B);
  return B;
}

class ColumnSolvers {
 public:
  ColumnSolvers(Mat A, const std::string &options) : options_(options) {
    const ScopedOptions scoped((is_single ? "-ksp_rtol 1e-4 -ksp_atol 1e-5 " : "-ksp_rtol 1e-9 -ksp_atol 1e-9 ") +
                               options);
    for (Own<KSP> *ksp : {&stock, &ours}) {
      OK(KSPCreate(PETSC_COMM_WORLD, ksp->out()));
      OK(KSPSetOperators(*ksp, A, A));
      OK(KSPSetFromOptions(*ksp));
    }
    OK(KSPSetUp(stock));
    OK(KSPSetUpOnBlocks(stock));
    OK(KSPSetPC(ours, pc_of(stock)));  // GAMG's set-up does not repeat exactly on a GPU.
  }

  ShellGraphCounters expect_agreement(Mat B, PetscErrorCode (*solve)(KSP, Mat, Mat) = KSPMatSolve) const {
    SCOPED_TRACE(options_);
    Own<Mat> expected, actual;
    for (Own<Mat> *X : {&expected, &actual}) OK(MatDuplicate(B, MAT_COPY_VALUES, X->out()));
    OK(solve(stock, B, expected));
    const ScopedOptions asked("-ksp_shellgraph");
    const Counted counted;
    OK(solve(ours, B, actual));
    const ShellGraphCounters counts = counted.since();
    PetscInt totals[2] = {};
    OK(KSPGetTotalIterations(stock, &totals[0]));
    OK(KSPGetTotalIterations(ours, &totals[1]));
    EXPECT_LE(std::abs(totals[0] - totals[1]), 2 + totals[0] / 50);
    EXPECT_EQ(reason_of(ours), reason_of(stock));
    EXPECT_LE(distance(actual, expected), by_precision(1e-7, 2e-3));
    return counts;
  }

  Own<KSP> stock, ours;

 private:
  std::string options_;
};

// After one column on its own, the others go in two passes.
void expect_two_passes(const ShellGraphCounters &counts, PetscInt columns) {
  EXPECT_EQ(counts.solves, columns);
  EXPECT_EQ(counts.host_steps, 0);
  EXPECT_TRUE(world_size() > 1 || counts.launches == 3) << counts.launches;
}

TEST(ColumnSolves, AdvanceTogether) {
  const auto A = Grid{14, 0, 0.05}.matrix();
  const auto B = right_hand_sides(A, 12, 3);
  for (const char *options :
       {"-ksp_type cg -pc_type jacobi", "-ksp_type bcgs -pc_type sor", "-ksp_gmres_restart 5 -pc_type bjacobi",
        "-ksp_type cg -pc_type gamg", "-ksp_type minres -pc_type jacobi -ksp_initial_guess_nonzero",
        "-ksp_type fgmres -pc_type asm -ksp_max_it 3"}) {
    expect_two_passes(ColumnSolvers(A, options).expect_agreement(B), 12);
  }
}

TEST(Large, ColumnsOfCgAdvanceTogether) {
  if (!runs_large_tests() || world_size() > 1) GTEST_SKIP();
  const auto A = Grid{1420}.matrix();
  const ColumnSolvers solvers(A, "-ksp_type cg -pc_type jacobi -ksp_rtol 0.1");
  expect_two_passes(solvers.expect_agreement(right_hand_sides(A, 5)), 5);
}

TEST(ColumnSolves, FollowNewValuesAndTransposes) {
  const auto A = Grid{10, 0.3}.matrix();
  const auto B = right_hand_sides(A, 9);
  const ColumnSolvers solvers(A, "-pc_type jacobi");
  solvers.expect_agreement(B);
  OK(MatShift(A, 1));
  EXPECT_EQ(solvers.expect_agreement(B).records, 0);
  expect_two_passes(ColumnSolvers(A, "-pc_type jacobi").expect_agreement(B, KSPMatSolveTranspose), 9);
  EXPECT_EQ(solvers.expect_agreement(right_hand_sides(A, 70)).solves, 70);
}

TEST(ColumnSolves, GoOneByOneIfThatWouldShow) {
  const auto A = Grid{8, 0.3}.matrix();
  const auto B = right_hand_sides(A, 6);
  for (const char *options : {"-ksp_type fgmres -pc_type ksp -ksp_ksp_max_it 2 -ksp_pc_type jacobi",
                              "-pc_type jacobi -ksp_converged_reason :/dev/null", "-pc_type jacobi -ksp_knoll"}) {
    const ShellGraphCounters counts = ColumnSolvers(A, options).expect_agreement(B);
    EXPECT_EQ(counts.solves, 6);
    EXPECT_GE(counts.launches, 6) << options;
  }
}

TEST(ColumnSolves, AFailureInAnyColumnIsAnErrorIfAskedFor) {
  if (world_size() > 1) GTEST_SKIP() << "The columns are PETSc's";
  const auto A = Grid{8, 0.3}.matrix();
  const auto B = right_hand_sides(A, 8);
  Own<Mat> X;
  OK(MatDuplicate(B, MAT_DO_NOT_COPY_VALUES, X.out()));
  OK(MatSetValue(B, 1, 3, PetscReal(NAN), INSERT_VALUES));
  assemble(B);
  const ColumnSolvers solvers(A, "-pc_type jacobi");
  const ScopedOptions asked("-ksp_shellgraph");
  OK(KSPMatSolve(solvers.ours, B, X));
  EXPECT_GT(reason_of(solvers.ours), 0);
  OK(KSPSetErrorIfNotConverged(solvers.ours, PETSC_TRUE));
  EXPECT_HAS(error_of([&] { return KSPMatSolve(solvers.ours, B, X); }), "DIVERGED_NANORINF");
}

}  // namespace
