// Factors of block matrices, and factorizations that run on the device in PETSc's place.
#include "support.hpp"

namespace {

const std::string in_blocks = "-pc_type bjacobi -sub_pc_type ";

// With values that keep the pattern, and are no multiple of the old ones.
void change_values(Mat A, PetscReal shift = 0.05) {
  OK(MatScale(A, 1.25));
  OK(MatShift(A, shift));
}

Own<Mat> block_matrix(MatType type, PetscInt block_size, bool first_rank_is_empty = false) {
  const bool is_symmetric = std::string(type) == MATSBAIJ;
  Grid grid{block_size == 5 ? 10 : 12, is_symmetric ? 0 : PetscReal(0.2)};
  grid.block_size = block_size;
  grid.first_rank_is_empty = first_rank_is_empty;
  if (!is_symmetric) return grid.matrix(type);
  const auto whole = grid.matrix(MATAIJ);
  Own<Mat> upper;
  OK(MatSetOption(whole, MAT_SYMMETRIC, PETSC_TRUE));
  OK(MatConvert(whole, MATSBAIJ, MAT_INITIAL_MATRIX, upper.out()));
  return upper;
}

// PETSc counts the operations of its factorization, and the plugin does not.
bool is_set_up_by_petsc(KSP ksp) {
  PetscLogDouble before = 0, after = 0;
  OK(PetscGetFlops(&before));
  OK(KSPSetUp(ksp));
  OK(KSPSetUpOnBlocks(ksp));
  OK(PetscGetFlops(&after));
  return after > before;
}

void expect_new_values_followed(Mat A, const std::string &options, bool is_factored_on_device,
                                bool transposed = false) {
  SolverPair pair(A, options);
  pair.transposed = transposed;
  pair.expect_recorded(wavy_vector(A));
  for (int step = 0; step < 2; ++step) {
    change_values(A);
    EXPECT_FALSE(is_factored_on_device && is_set_up_by_petsc(pair.ours)) << options;
    EXPECT_EQ(pair.expect_recorded(wavy_vector(A)).records, 0) << options;
  }
}

TEST(Factors, NewValuesAreFactoredOnTheDevice) {
  for (const std::string type : {"ilu", "icc"}) {
    for (const char *variant : {"", " -sub_pc_factor_levels 2", " -sub_pc_factor_mat_ordering_type rcm",
                                " -sub_pc_factor_levels 1 -sub_pc_factor_mat_ordering_type nd"})
      expect_new_values_followed(Grid{14, 0.2}.matrix(), in_blocks + type + variant, true);
  }
  expect_new_values_followed(Grid{14, 0.2}.matrix(MATAIJ), in_blocks + "ilu -sub_pc_factor_levels 1", true, true);
  expect_new_values_followed(Grid{14, 0.2}.matrix(), "-pc_type asm", true);
}

TEST(Factors, PivotsAreShiftedOnTheDevice) {
  // The matrix is indefinite, so rounding errors grow quickly.
  const std::string briefly = is_single ? "-ksp_max_it 2 " : "-ksp_max_it 6 ";
  for (const char *shift :
       {"icc", "icc -sub_pc_factor_mat_ordering_type rcm", "ilu -sub_pc_factor_shift_type positive_definite",
        "ilu -sub_pc_factor_shift_type nonzero -sub_pc_factor_zeropivot 0.2 -sub_pc_factor_shift_amount 0.1",
        "ilu -sub_pc_factor_shift_type inblocks -sub_pc_factor_zeropivot 0.5 -sub_pc_factor_shift_amount 2"})
    expect_new_values_followed(Grid{8, 0, -3.5}.matrix(MATAIJ), briefly + in_blocks + shift, true);
}

TEST(Factors, OfBlockMatrices) {
  for (const PetscInt size : {1, 2, 3, 5}) {
    for (const char *variant : {"ilu", "ilu -sub_pc_factor_levels 1 -sub_pc_factor_mat_ordering_type rcm"})
      expect_new_values_followed(block_matrix(MATBAIJ, size), in_blocks + variant, true, size == 3);
    expect_new_values_followed(block_matrix(MATBAIJ, size, true), in_blocks + "lu", false);
    if (PetscDefined(USE_COMPLEX)) continue;
    for (const char *variant : {"icc", "icc -sub_pc_factor_levels 1"})
      expect_new_values_followed(block_matrix(MATSBAIJ, size), "-ksp_type cg " + in_blocks + variant, true);
    expect_new_values_followed(block_matrix(MATSBAIJ, size), "-ksp_type cg " + in_blocks + "cholesky", false);
    Grid symmetric{10 + 2 * (size == 3)};
    symmetric.block_size = size;
    const auto A = symmetric.matrix(MATBAIJ);
    OK(MatSetOption(A, MAT_SYMMETRIC, PETSC_TRUE));
    SolverPair(A, "-ksp_type cg " + in_blocks + "icc").expect_recorded(wavy_vector(A));
  }
}

TEST(Factors, SorOfBlockMatricesAndWithLocalSweeps) {
  for (const char *sweeps : {"", " -pc_sor_local_forward", " -pc_sor_local_backward -pc_sor_its 2",
                             " -pc_sor_lits 3 -pc_sor_its 2", " -pc_sor_its 20"}) {
    const std::string options = std::string("-pc_type sor") + sweeps;
    const auto A = block_matrix(MATBAIJ, 3, true);
    SolverPair(A, options).expect_recorded(wavy_vector(A));
    expect_new_values_followed(Grid{12, 0.2}.matrix(), options + " -pc_sor_omega 1.2", false);
  }
  expect_new_values_followed(block_matrix(MATBAIJ, 2), "-pc_type sor", false);
}

void expect_same_application(const SolverPair &pair, Vec b) {
  const auto expected = copy_of(b), actual = copy_of(b);
  OK(PCApply(pc_of(pair.stock), b, expected));
  OK(PCApply(pc_of(pair.ours), b, actual));
  EXPECT_LE(distance(actual, expected), 10 * rounding);
}

TEST(Factors, PetscCatchesUpWithTheValuesOfTheSetUp) {
  for (const MatType type : {matrix_type(), MATBAIJ}) {
    const auto A = block_matrix(type, 2);
    const auto b = wavy_vector(A);
    SolverPair pair(A, in_blocks + "ilu");
    pair.expect_recorded(b);
    change_values(A);
    EXPECT_FALSE(is_set_up_by_petsc(pair.ours));
    pair.expect_recorded(b);
    pair.configure([](KSP ksp) { return KSPSetReusePreconditioner(ksp, PETSC_TRUE); });
    change_values(A, 1);
    pair.expect_recorded(b);
    expect_same_application(pair, b);
    pair.expect_recorded(b);
    pair.configure([](KSP ksp) { return KSPSetReusePreconditioner(ksp, PETSC_FALSE); });
    for (int step = 0; step < 4; ++step) {
      change_values(A);
      pair.expect_recorded(b);
      expect_same_application(pair, b);
    }
  }
}

TEST(Factors, AFactorThatTheApplicationHoldsIsNeverStale) {
  Grid grid{10, 0.2};
  grid.comm = MPI_COMM_SELF;
  const auto A = grid.matrix();
  const auto b = wavy_vector(A), expected = copy_of(b), actual = copy_of(b);
  SolverPair pair(A, "-pc_type ilu");
  Mat stock = nullptr, ours = nullptr;
  pair.configure(KSPSetUp);
  OK(PCFactorGetMatrix(pc_of(pair.stock), &stock));
  OK(PCFactorGetMatrix(pc_of(pair.ours), &ours));
  for (const auto solve : {MatSolve, MatSolveTranspose}) {
    pair.expect_recorded(b);
    change_values(A);
    pair.configure(KSPSetUp);
    OK(solve(stock, b, expected));
    OK(solve(ours, b, actual));
    EXPECT_LE(distance(actual, expected), 10 * rounding);
  }
}

TEST(Factors, ANewPatternAfterAPostponedFactorization) {
  const auto A = Grid{12, 0.2}.matrix(MATAIJ);
  SolverPair pair(A, in_blocks + "ilu");
  for (const PetscInt column : {5, 7}) {
    pair.expect_recorded(wavy_vector(A));
    change_values(A);
    pair.expect_recorded(wavy_vector(A));
    OK(MatSetOption(A, MAT_NEW_NONZERO_ALLOCATION_ERR, PETSC_FALSE));
    if (world_rank() == 0) OK(MatSetValue(A, 0, column, -0.5, INSERT_VALUES));
    assemble(A);
  }
  pair.expect_recorded(wavy_vector(A));
}

// On a chain of nodes, ILU(0) is complete, so the last pivot of a singular matrix is only rounding error.
TEST(Factors, ATinyPivotInANodeCostsNoAccuracy) {
  constexpr PetscInt nodes = 300;
  for (const PetscInt width : {2, 3}) {
    Own<Mat> A;
    OK(MatCreateSeqAIJ(PETSC_COMM_SELF, nodes * width, nodes * width, 3 * width, nullptr, A.out()));
    for (PetscInt link = 0; link + 1 < nodes; ++link) {
      const PetscReal weight = 1 + std::sin(static_cast<PetscReal>(link)) / 3;
      for (PetscInt i = link * width; i < (link + 2) * width; ++i) {
        for (PetscInt j = link * width; j < (link + 2) * width; ++j)
          OK(MatSetValue(A, i, j, static_cast<PetscReal>(i == j ? 2 * width - 1 : -1) * weight, ADD_VALUES));
      }
    }
    assemble(A);
    const auto x = wavy_vector(A), b = copy_of(x), product = copy_of(x);
    OK(MatMult(A, x, b));
    const SolverPair pair(A, "-pc_type ilu -pc_factor_shift_type inblocks -ksp_pc_side right");
    const ScopedOptions recorded("-ksp_shellgraph -shellgraph_strict");
    for (auto *solve : {KSPSolve, KSPSolveTranspose}) {
      const Counted counted;
      OK(solve(pair.ours, b, x));
      EXPECT_EQ(counted.since().solves, 1);
      OK(MatMult(A, x, product));
      EXPECT_LE(distance(product, b), by_precision(1e-10, 1e-3));
    }
  }
}

}  // namespace
