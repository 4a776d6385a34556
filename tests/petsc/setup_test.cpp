// The parts of a set-up that run on the device once a solve has been recorded.
#include <random>

#include "event_count.hpp"

namespace {

KSP smoother_of(KSP ksp, PetscInt level) {
  KSP smoother = nullptr;
  OK(PCMGGetSmoother(pc_of(ksp), level, &smoother));
  return smoother;
}

void scale_unevenly(Mat A, int step) {
  const auto scales = wavy_vector(A, static_cast<PetscReal>(step + 2));
  OK(VecShift(scales, 20));
  OK(VecScale(scales, 0.05));
  OK(MatDiagonalScale(A, scales, scales));
}

const std::string reusing_gamg = "-pc_type gamg -pc_gamg_reuse_interpolation -pc_gamg_coarse_eq_limit 30";

TEST(SetUp, NewValuesNeedNoneOfPetscsProductsOrSolves) {
  for (const char *variant : {" -ksp_type cg -mg_levels_esteig_ksp_type cg", "", " -mg_levels_pc_type sor",
                              " -mg_coarse_pc_type redundant"}) {
    const auto A = Grid{24, 0, 0.01}.matrix(MATAIJ);
    const auto b = wavy_vector(A), x = copy_of(b);
    SolverPair pair(A, reusing_gamg + variant);
    pair.expect_recorded(b);
    for (int step = 0; step < 3; ++step) {
      scale_unevenly(A, step);
      const EventCount products("MatMult"), solves("MatSolve");
      const Counted counted;
      OK(PCSetUp(pc_of(pair.ours)));
      EXPECT_EQ(products.since(), 0) << variant;
      EXPECT_EQ(counted.since().solves + counted.since().records, 0);
      OK(KSPSolve(pair.stock, b, x));
      const int stocks_solves = solves.since();
      EXPECT_GT(products.since(), 0) << "The log must see stock's products";
      EXPECT_EQ(pair.expect_recorded(b).records, 0);
      EXPECT_EQ(solves.since() - stocks_solves, stocks_solves) << "The coarse inverse must add none to stock's";
    }
  }
}

TEST(SetUp, PetscsCoarseMatricesAreNeverStale) {
  const auto A = Grid{24, 0.2, 0.01}.matrix(MATAIJ);
  SolverPair pair(A, reusing_gamg);
  pair.expect_recorded(wavy_vector(A));
  for (int step = 0; step < 3; ++step) {
    scale_unevenly(A, step);
    pair.configure([](KSP ksp) { return PCSetUp(pc_of(ksp)); });
    Mat fine = nullptr, coarse = nullptr, interpolation = nullptr;
    OK(KSPGetOperators(smoother_of(pair.ours, 1), &fine, nullptr));
    OK(KSPGetOperators(smoother_of(pair.ours, 0), &coarse, nullptr));
    OK(PCMGGetInterpolation(pc_of(pair.ours), 1, &interpolation));
    Own<Mat> expected;
    OK(MatPtAP(fine, interpolation, MAT_INITIAL_MATRIX, PETSC_DETERMINE, expected.out()));
    EXPECT_LE(distance(coarse, expected), 10 * rounding);
    if (step != 1) pair.expect_recorded(wavy_vector(A));  // Without a solve, the next set-up is PETSc's again.
  }
}

TEST(SetUp, CoarseInversesOfAllKindsOfFactors) {
  for (const char *coarse :
       {"", " -mg_coarse_sub_pc_factor_mat_ordering_type rcm", " -mg_coarse_pc_type redundant",
        " -pc_gamg_parallel_coarse_grid_solver -mg_coarse_sub_pc_type lu -mg_coarse_ksp_type preonly"}) {
    const auto A = Grid{20, 0.2, 0.01}.matrix(MATAIJ);
    SolverPair pair(A, reusing_gamg + coarse);
    for (const bool transposed : {false, true}) {
      pair.transposed = transposed;
      pair.expect_recorded(wavy_vector(A));
      scale_unevenly(A, 0);
      pair.expect_recorded(wavy_vector(A));
    }
  }
}

TEST(SetUp, DiagonalsAndCoarseInversesAreRenewedWithoutPetsc) {
  for (const std::string &solver :
       {std::string("-pc_type jacobi -pc_jacobi_abs"), std::string("-pc_type vpbjacobi"), reusing_gamg}) {
    const auto A = Grid{24, 0.1, 0.01, false, false, 2}.matrix();
    set_variable_blocks(A, 2);
    const auto b = wavy_vector(A), x = copy_of(b);
    // A team's members invert their own diagonals.
    const ScopedOptions teams(solver == reusing_gamg ? "" : "-shellgraph_ranks_per_gpu 1");
    SolverPair pair(A, solver + " -ksp_max_it 20");
    if (solver == reusing_gamg && on_gpu()) pair.share_preconditioner();
    pair.expect_recorded(b);
    for (int step = 0; step < 3; ++step) {
      scale_unevenly(A, step);
      const EventCount applications("PCApply"), updates("ShellGraphUpdate");
      {
        const ScopedOptions asked(repeatable_options() + "-ksp_shellgraph");
        OK(PCSetUp(pc_of(pair.ours)));
        EXPECT_GT(updates.since(), 0) << solver;
        OK(KSPSolve(pair.ours, b, x));
      }
      EXPECT_EQ(applications.since(), 0) << solver;
      pair.expect_recorded(b);
    }
  }
}

TEST(SetUp, AReusedDiagonalKeepsTheValuesOfItsSetUp) {
  for (const char *solver : {"-pc_type jacobi", "-pc_type pbjacobi", "-pc_type vpbjacobi"}) {
    const auto A = Grid{12, 0.2, 0.5, false, false, 3}.matrix();
    set_variable_blocks(A, 3);
    const auto b = wavy_vector(A), expected = copy_of(b), actual = copy_of(b);
    SolverPair pair(A, solver);
    for (int step = 0; step < 2; ++step) {
      pair.configure([](KSP ksp) { return KSPSetReusePreconditioner(ksp, PETSC_FALSE); });
      pair.expect_recorded(b);
      pair.configure([](KSP ksp) { return KSPSetReusePreconditioner(ksp, PETSC_TRUE); });
      scale_unevenly(A, step);
      for (const auto apply : {PCApply, PCApplyTranspose}) {
        OK(apply(pc_of(pair.stock), b, expected));
        OK(apply(pc_of(pair.ours), b, actual));
        EXPECT_LE(distance(actual, expected), rounding) << solver;
      }
    }
  }
}

TEST(SetUp, JacobisGetterGivesTheDevicesDiagonal) {
  const auto A = Grid{}.matrix();
  const auto b = wavy_vector(A), expected = copy_of(b), actual = copy_of(b);
  SolverPair pair(A, "-pc_type jacobi");
  for (int step = 0; step < 2; ++step) {
    scale_unevenly(A, step);
    pair.expect_recorded(b);
    OK(PCJacobiGetDiagonal(pc_of(pair.stock), expected, nullptr));
    OK(PCJacobiGetDiagonal(pc_of(pair.ours), actual, nullptr));
    EXPECT_LE(distance(actual, expected), rounding);
  }
}

// Whatever a program does between two solves, it must see what it sees in stock PETSc.
void act_between_solves(SolverPair &pair, Mat A, std::mt19937 &random) {
  const auto b = wavy_vector(A), expected = copy_of(b), actual = copy_of(b);
  switch (random() % 8) {
    case 0:
      return pair.configure([reuses = random() % 2 == 0](KSP ksp) {
        return KSPSetReusePreconditioner(ksp, reuses ? PETSC_TRUE : PETSC_FALSE);
      });
    case 1: return pair.configure(KSPSetUp);
    case 2:
      OK(PCApply(pc_of(pair.stock), b, expected));
      OK(PCApply(pc_of(pair.ours), b, actual));
      EXPECT_LE(distance(actual, expected), pair.tolerance);
      return;
    case 3: {
      const ScopedOptions left_to_petsc("-ksp_shellgraph 0");
      OK(KSPSolve(pair.stock, b, expected));
      OK(KSPSolve(pair.ours, b, actual));
      EXPECT_LE(distance(actual, expected), pair.tolerance);
      return;
    }
    case 4: return (void)view_of(pair.ours);
    default: return scale_unevenly(A, static_cast<int>(random() % 5));
  }
}

TEST(SetUp, RandomSequences) {
  const std::vector<std::string> solvers{"-pc_type jacobi",
                                         "-pc_type pbjacobi",
                                         "-pc_type bjacobi -sub_pc_factor_levels 1",
                                         "-ksp_type cg -pc_type bjacobi -sub_pc_type icc",
                                         "-pc_type asm -pc_asm_local_blocks 3",
                                         reusing_gamg,
                                         reusing_gamg + " -mg_levels_pc_type bjacobi",
                                         reusing_gamg + " -pc_gamg_recompute_esteig 0 -mg_levels_pc_type sor"};
  PetscInt count = 16;
  OK(PetscOptionsGetInt(nullptr, nullptr, "-sequences", &count, nullptr));
  for (PetscInt seed = 0; seed < count && !HasFailure(); ++seed) {
    SCOPED_TRACE("sequence " + std::to_string(seed));
    std::mt19937 random(seed);
    const auto A = Grid{14, 0, 0.05, false, false, seed % solvers.size() == 1 ? 2 : 1}.matrix(MATAIJ);
    // On such small levels a longer estimate converges, and its last steps then amplify rounding.
    const char *estimate = is_single ? " -mg_levels_esteig_ksp_max_it 2" : " -mg_levels_esteig_ksp_max_it 5";
    SolverPair pair(A, solvers[seed % solvers.size()] + " -ksp_max_it 25" + estimate);
    for (int step = 0; step < 8; ++step) {
      pair.expect_recorded(wavy_vector(A));
      for (int action = 0; action < 3; ++action) act_between_solves(pair, A, random);
    }
  }
}

}  // namespace
