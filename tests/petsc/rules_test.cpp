// Corners in which a recorded solve must follow PETSc's rules, and not just the mathematics.
#include <unistd.h>

#include <cstdio>

#include "support.hpp"

namespace {

PetscReal norm_of(Vec v) {
  PetscReal norm = 0;
  OK(VecNorm(v, NORM_2, &norm));
  return norm;
}

PetscReal residual_of(Mat A, Vec b, Vec x) {
  const auto r = copy_of(b);
  OK(MatResidual(A, b, x, r));
  return norm_of(r) / norm_of(b);
}

Own<Mat> columns_for(Mat A, PetscInt count) {
  PetscInt rows = 0;
  Own<Mat> B;
  OK(MatGetLocalSize(A, &rows, nullptr));
  VecType type = nullptr;
  OK(MatGetVecType(A, &type));
  OK(MatCreateDenseFromVecType(PETSC_COMM_WORLD, type, rows, PETSC_DECIDE, PETSC_DETERMINE, count, PETSC_DECIDE,
                               nullptr, B.out()));
  OK(MatSetRandom(B, nullptr));
  return B;
}

// A history would keep the columns apart.
SolverPair pair_without_history(Mat A, const std::string &options) {
  SolverPair pair(A, options);
  const ScopedOptions scoped(repeatable_options() + options);
  for (Own<KSP> *ksp : {&pair.stock, &pair.ours}) {
    OK(KSPCreate(PETSC_COMM_WORLD, ksp->out()));
    OK(KSPSetOperators(*ksp, A, A));
    OK(KSPSetFromOptions(*ksp));
    OK(KSPSetUp(*ksp));
  }
  return pair;
}

// Gives the plugin's counts.
ShellGraphCounters expect_same_columns(const SolverPair &pair, Mat B) {
  const auto solve = [&](KSP ksp, const char *option) {
    const ScopedOptions scoped(option);
    Own<Mat> X;
    OK(MatDuplicate(B, MAT_DO_NOT_COPY_VALUES, X.out()));
    OK((pair.transposed ? KSPMatSolveTranspose : KSPMatSolve)(ksp, B, X));
    return X;
  };
  const auto expected = solve(pair.stock, "-ksp_shellgraph 0");
  const Counted counted;
  EXPECT_LE(distance(solve(pair.ours, "-ksp_shellgraph"), expected), pair.tolerance);
  EXPECT_EQ(reason_of(pair.ours), reason_of(pair.stock));
  return counted.since();
}

void expect_same_inner_counts(const SolverPair &pair) {
  const std::vector<KSP> ours = solvers_in(pc_of(pair.ours)), stock = solvers_in(pc_of(pair.stock));
  ASSERT_FALSE(ours.empty());
  ASSERT_EQ(ours.size(), stock.size());
  for (std::size_t k = 0; k < ours.size(); ++k) {
    PetscInt total = 0, expected = 0;
    OK(KSPGetTotalIterations(ours[k], &total));
    OK(KSPGetTotalIterations(stock[k], &expected));
    EXPECT_EQ(total, expected) << "Solver " << k;
    EXPECT_EQ(reason_of(ours[k]), reason_of(stock[k])) << "Solver " << k;
  }
}

const char *const two_fields = "-pc_type fieldsplit -pc_fieldsplit_block_size 2";

}  // namespace

TEST(Rules, ASquareTransferIsAnInterpolation) {
  const auto A = Grid{6}.matrix(), P = Grid{6, 0.9, 4}.matrix();
  Own<Mat> coarse;
  OK(MatPtAP(A, P, MAT_INITIAL_MATRIX, 1, coarse.out()));
  for (const bool is_multigrid : {false, true}) {
    SolverPair pair(A, is_multigrid ? "-ksp_type preonly -pc_type mg -pc_mg_levels 2 -mg_levels_ksp_type richardson"
                                    : "-ksp_type preonly -pc_type galerkin");
    for (KSP ksp : {KSP{pair.stock}, KSP{pair.ours}}) {
      KSP inner = nullptr;
      OK(is_multigrid ? PCMGSetInterpolation(pc_of(ksp), 1, P) : PCGalerkinSetInterpolation(pc_of(ksp), P));
      OK((is_multigrid ? PCMGGetCoarseSolve : PCGalerkinGetKSP)(pc_of(ksp), &inner));
      OK(KSPSetOperators(inner, coarse, coarse));
      OK(KSPSetType(inner, KSPCG));
    }
    pair.expect_recorded(wavy_vector(A));
  }
}

TEST(Rules, TransposedColumnsAreMadeConsistent) {
  const auto A = Grid{6, 0, 0, true}.matrix();
  OK(MatDiagonalScale(A, wavy_vector(A, 1e-4), nullptr));
  Own<MatNullSpace> constants;
  OK(MatNullSpaceCreate(PETSC_COMM_WORLD, PETSC_TRUE, 0, nullptr, constants.out()));
  OK(MatSetNullSpace(A, constants));
  SolverPair pair = pair_without_history(A, "-pc_type none -ksp_max_it 12");
  for (const bool transposed : {false, true}) {
    pair.transposed = transposed;
    EXPECT_EQ(expect_same_columns(pair, columns_for(A, 6)).solves, 6);
  }
}

TEST(Rules, ColumnsOfADirectSolveAreRecorded) {
  const auto A = Grid{6, 0.2}.matrix();
  SolverPair pair = pair_without_history(A, "-ksp_type preonly -pc_type bjacobi -sub_pc_type lu");
  for (const bool transposed : {false, true}) {
    if (transposed && PETSC_VERSION_LT(3, 24, 0)) continue;  // PETSc has no such block solve.
    pair.transposed = transposed;
    EXPECT_EQ(expect_same_columns(pair, columns_for(A, 7)).solves, 7);
  }
  const SolverPair unrecorded = pair_without_history(A, "-ksp_type preonly -pc_type gasm");
  EXPECT_EQ(expect_same_columns(unrecorded, columns_for(A, 3)).stock_solves, 1);
}

TEST(Rules, ADenseDirectSolveIsAsAccurateAsStocks) {
  if (world_size() > 1) GTEST_SKIP() << "PETSc's dense factors are sequential";
  constexpr PetscInt size = 40;
  // Gaussian kernels, from a condition number of 2 to one at which an inverse is useless.
  for (const double width : {0.8, by_precision(2.4, 1.5) + 0.0, by_precision(3.5, 2.3) + 0.0}) {
    Own<Mat> A;
    OK(MatCreateSeqDense(PETSC_COMM_WORLD, size, size, nullptr, A.out()));
    for (PetscInt k = 0; k < size * size; ++k) {
      const PetscInt row = k / size, column = k % size;
      OK(MatSetValue(A, row, column, std::exp(-std::pow(static_cast<double>(row - column) / width, 2)), INSERT_VALUES));
    }
    assemble(A);
    const auto b = wavy_vector(A), x = wavy_vector(A);
    OK(MatMult(A, x, b));
    for (const char *type : {"lu", "cholesky", "svd", "mg -mg_levels_ksp_type preonly -mg_levels_pc_type lu"}) {
      SCOPED_TRACE(words({type, std::to_string(width)}));
      const SolverPair pair(A, words({"-ksp_type preonly -pc_type", type}));
      OK(KSPSolve(pair.stock, b, x));
      const PetscReal expected = std::max(residual_of(A, b, x), PETSC_MACHINE_EPSILON);
      const ScopedOptions asked("-ksp_shellgraph");
      const Counted counted;
      OK(KSPSolve(pair.ours, b, x));
      EXPECT_LE(residual_of(A, b, x), 20 * expected);
      EXPECT_TRUE(counted.since().solves == 1 || width > by_precision(3, 2));
    }
  }
}

TEST(Rules, AZeroSourceNeverMeetsThePreconditioner) {
  const auto A = Grid{6}.matrix();
  const auto b = wavy_vector(A), zero = copy_of(b);
  OK(VecZeroEntries(zero));
  // GCR divides by zero on a zero vector, unless it may test the norm first.
  const char *inner =
      "-pc_type ksp -ksp_ksp_type gcr -ksp_ksp_convergence_test skip -ksp_ksp_max_it 2 -ksp_pc_type jacobi";
  for (const char *method : {"bcgs", "cgs", "tfqmr", "gmres", "fgmres", "gcr", "cg", "fcg", "richardson"}) {
    SolverPair pair(A, words({"-ksp_norm_type unpreconditioned -ksp_max_it 2 -ksp_type", method, inner}));
    const auto x = copy_of(b);
    {
      const ScopedOptions asked(words({"-ksp_shellgraph", inner}));
      OK(KSPSolve(pair.ours, zero, x));
    }
    EXPECT_EQ(reason_of(pair.ours), KSP_CONVERGED_ATOL) << method;
    EXPECT_EQ(norm_of(x), 0) << method;
    pair.expect_recorded(b);  // No failure has been left behind.
  }
}

TEST(Rules, UnsortedRowsAreNamedAndSolvedAsInStock) {
  if (world_size() > 1 || PetscDefined(USE_DEBUG)) GTEST_SKIP() << "A debug PETSc refuses such arrays";
  constexpr PetscInt size = 30;
  std::vector<PetscInt> starts{0}, columns;
  std::vector<PetscScalar> values;
  for (PetscInt row = 0; row < size; ++row) {
    for (const PetscInt column : {row, row - 1, row + 1}) {
      if (column < 0 || column == size) continue;
      columns.push_back(column);
      values.emplace_back(static_cast<PetscReal>(column == row ? 3 + row : -1));
    }
    starts.push_back(static_cast<PetscInt>(columns.size()));
  }
  Own<Mat> A;
  OK(MatCreateSeqAIJWithArrays(PETSC_COMM_WORLD, size, size, starts.data(), columns.data(), values.data(), A.out()));
  SolverPair(A, "-ksp_type gmres -pc_type none").expect_recorded(wavy_vector(A));
  for (const char *type : {"jacobi", "sor"}) {
    SolverPair pair(A, words({"-ksp_type gmres -pc_type", type}));
    pair.expect_agreement(wavy_vector(A));
    EXPECT_HAS(view_of(pair.ours), "the columns of row 1 do not ascend");
  }
}

TEST(Rules, MonitorsSeeStocksIterateAlsoBesideARankWithoutRows) {
  Grid grid{6};
  grid.first_rank_is_empty = world_size() > 1;
  const auto A = grid.matrix();
  const auto note_solution = [](KSP ksp, PetscInt, PetscReal, void *norms) {
    Vec x = nullptr;
    OK(KSPBuildSolution(ksp, nullptr, &x));
    static_cast<std::vector<PetscReal> *>(norms)->push_back(norm_of(x));
    return PETSC_SUCCESS;
  };
  for (const char *method : {"gmres", "fgmres", "cg", "bcgs", "chebyshev", "chebyshev -ksp_chebyshev_kind fourth"}) {
    SolverPair pair(A, words({"-pc_type jacobi -ksp_max_it 6 -ksp_chebyshev_eigenvalues 0.1,2 -ksp_type", method}));
    std::vector<PetscReal> ours, stock;
    OK(KSPMonitorSet(pair.ours, note_solution, &ours, nullptr));
    OK(KSPMonitorSet(pair.stock, note_solution, &stock, nullptr));
    EXPECT_EQ(pair.expect_agreement(wavy_vector(A)).solves, 1);
    ASSERT_LE(ours.size(), stock.size());
    ASSERT_GE(ours.size(), 7U);
    for (std::size_t k = 0; k < ours.size(); ++k) EXPECT_NEAR(ours[k], stock[k], pair.tolerance * stock[k]) << method;
  }
  // The ranks still agree on the next message tag.
  PetscMPIInt tags[2] = {};
  OK(PetscObjectGetNewTag(A.object(), tags));
  tags[1] = -tags[0];
  MPI_Allreduce(MPI_IN_PLACE, tags, 2, MPI_INT, MPI_MAX, PETSC_COMM_WORLD);
  EXPECT_EQ(tags[0], -tags[1]);
}

TEST(Rules, SelfScaledRichardsonMeasuresAgainAtItsLimit) {
  const auto A = Grid{6}.matrix();
  SolverPair(A,
             "-ksp_type richardson -ksp_richardson_self_scale -ksp_max_it 3 -pc_type ksp -ksp_ksp_type cg "
             "-ksp_ksp_max_it 2 -ksp_pc_type jacobi")
      .expect_recorded(wavy_vector(A));
}

TEST(Rules, AnOverflowInTheRotationOfGmresIsABreakdown) {
  const auto A = Grid{6}.matrix();
  const PetscReal huge = 1000 * std::sqrt(PETSC_MAX_REAL);
  OK(MatScale(A, huge / 1e6F));
  OK(MatShift(A, huge));
  SolverPair pair(A, "-ksp_type gmres -pc_type none");
  pair.expect_recorded(wavy_vector(A));
  EXPECT_EQ(pair.last.reason, KSP_DIVERGED_BREAKDOWN);
}

TEST(Rules, InnerSolversHaveStocksTotals) {
  const auto A = Grid{8, 0, 0.5, false, false, 2}.matrix();
  const auto b = wavy_vector(A);
  const auto expect_totals = [&](const std::string &options) {
    SCOPED_TRACE(options);
    SolverPair pair(A, "-ksp_max_it 3 " + options);
    for (int solve = 0; solve < 2; ++solve) pair.expect_recorded(b);
    expect_same_inner_counts(pair);
  };
  for (const char *method :
       {"preonly", "cg", "cg -ksp_norm_type unpreconditioned -ksp_max_it 99", "gmres -ksp_gmres_restart 2",
        "gmres -ksp_pc_side right", "gmres -ksp_initial_guess_nonzero", "fgmres", "gcr", "bcgs",
        "bcgs -ksp_pc_side right", "richardson", "minres", "fcg", "cgs -ksp_max_it 99 -ksp_rtol 1e-2"})
    expect_totals(words({"-pc_type bjacobi -ksp_type", method}));
  for (const char *kind : {"additive", "symmetric_multiplicative", "schur -fieldsplit_1_ksp_type preonly"})
    expect_totals(words({two_fields, "-pc_fieldsplit_type", kind}));
  if (on_gpu()) return;  // GAMG's set-up does not repeat there.
  for (const char *cycle : {"-pc_mg_cycle_type w", "-pc_mg_type full", "-pc_mg_type additive"})
    expect_totals(words({"-pc_type gamg -pc_gamg_coarse_eq_limit 4 -ksp_rtol 0", cycle}));
}

TEST(Rules, NewOptionsReachTheFields) {
  const auto A = Grid{8, 0, 0.5, false, false, 2}.matrix();
  const std::string options = words({"-ksp_type fgmres", two_fields, "-fieldsplit_1_ksp_type cg"});
  SolverPair pair(A, options);
  pair.expect_recorded(wavy_vector(A));
  const ScopedOptions changed(options + " -fieldsplit_0_pc_type none");
  pair.configure(KSPSetFromOptions);
  pair.expect_recorded(wavy_vector(A));
}

TEST(Rules, InternalObjectsIgnoreTheApplicationsOptions) {
  const std::string file = testing::TempDir() + "shellgraph_view_" + std::to_string(getpid());
  for (const auto &[type, options] :
       {std::pair(MATAIJ, "-pc_type asm"), std::pair(MATDENSE, "-pc_type jacobi"),
        std::pair(MATAIJ, "-pc_type bjacobi -pc_bjacobi_local_blocks 2 -sub_pc_type sor")}) {
    const auto A = Grid{6}.matrix(type);
    SolverPair pair(A, options);
    {
      const ScopedOptions scoped(repeatable_options() + options);
      pair.configure(KSPSetUp);
      pair.configure(KSPSetUpOnBlocks);
    }
    const ScopedOptions views(
        words({"-mat_view", "ascii:" + file, "-is_view", "ascii:" + file, "-matconvert_type none"}));
    pair.expect_recorded(wavy_vector(A));
    EXPECT_NE(std::remove(file.c_str()), 0) << options;
  }
}

TEST(Rules, AskingForRecordedSolvesOptsNoShellIn) {
  const ScopedOptions launcher("-mat_shellgraph");
  Own<Mat> A;
  MatType type = nullptr;
  OK(MatCreateShell(PETSC_COMM_WORLD, 2, 2, PETSC_DETERMINE, PETSC_DETERMINE, nullptr, A.out()));
  OK(MatSetFromOptions(A));
  OK(MatGetType(A, &type));
  EXPECT_STREQ(type, MATSHELL);
}
