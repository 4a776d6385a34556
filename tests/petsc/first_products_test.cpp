// GAMG's first set-up with the device's products must give the levels that it gives without them.
#include "elliptic.hpp"

namespace {

struct StockLevels {
  Own<KSP> ksp;
  PetscLogDouble flops;  // PETSc logs none for a product that the device makes.
};

StockLevels set_up_gamg(Mat A, const std::string &options) {
  const std::string all = "-ksp_rtol 1e-5 -pc_type gamg -pc_gamg_eigenvalues 0.05,2 " + options;
  StockLevels made{multigrid_solver(A, all), 0};
  const ScopedOptions scoped(all);
  PetscLogDouble before = 0;
  OK(PetscGetFlops(&before));
  OK(KSPSetUp(made.ksp));
  OK(PetscGetFlops(&made.flops));
  made.flops -= before;
  MPI_Allreduce(MPI_IN_PLACE, &made.flops, 1, MPI_DOUBLE, MPI_SUM, PETSC_COMM_WORLD);
  return made;
}

void expect_same_levels(KSP ours, KSP stock) {
  ASSERT_EQ(levels_of(ours), levels_of(stock));
  for (PetscInt level = 0; level + 1 < levels_of(stock); ++level) {
    Mat actual = level_matrix(ours, level), expected = level_matrix(stock, level);
    MatInfo of_ours{}, of_stock{};
    OK(MatGetInfo(actual, MAT_LOCAL, &of_ours));
    OK(MatGetInfo(expected, MAT_LOCAL, &of_stock));
    EXPECT_EQ(of_ours.nz_used, of_stock.nz_used) << "level " << level;
    PetscInt our_block = 0, stocks_block = 0;
    OK(MatGetBlockSize(actual, &our_block));
    OK(MatGetBlockSize(expected, &stocks_block));
    EXPECT_EQ(our_block, stocks_block);
    EXPECT_LE(distance(actual, expected), by_precision(1e-11, 1e-4)) << "level " << level;
  }
}

// Some couplings go only one way.
Own<Mat> with_unsymmetric_pattern() {
  auto A = Diffusion{30}.matrix();
  PetscInt first = 0, end = 0;
  OK(MatGetOwnershipRange(A, &first, &end));
  OK(MatSetOption(A, MAT_NEW_NONZERO_ALLOCATION_ERR, PETSC_FALSE));
  for (PetscInt row = first; row < end; ++row) {
    if (row % 3 == 0) OK(MatSetValue(A, row, (row + 95) % 900, -0.01F, ADD_VALUES));
  }
  assemble(A);
  return A;
}

class FirstProducts : public testing::Test {
 protected:
  void SetUp() override {
    if (std::string(matrix_type()) != MATAIJ) GTEST_SKIP() << "PETSc has its own products on the GPU";
  }
};

TEST_F(FirstProducts, GiveStocksLevels) {
  const Own<Mat> matrices[] = {Diffusion{40, 1, 100}.matrix(), Diffusion{30, 1, 1, 2, 0, false, true}.matrix(),
                               Grid{24, 0.3F, 0.1F, false, true, 2}.matrix(), quadratic_elements(12),
                               with_unsymmetric_pattern()};
  for (const auto &A : matrices) {
    for (const std::string options : {"", "-pc_gamg_threshold 0.03", "-pc_gamg_aggressive_coarsening 2",
                                      "-pc_gamg_aggressive_square_graph 0", "-pc_gamg_agg_nsmooths 2"}) {
      SCOPED_TRACE("matrix " + std::to_string(&A - matrices) + " " + options);
      const StockLevels stock = set_up_gamg(A, "-ksp_shellgraph 0 " + options);
      const StockLevels ours = set_up_gamg(A, "-ksp_shellgraph " + options);
      expect_same_levels(ours.ksp, stock.ksp);
      EXPECT_LT(ours.flops, 0.5 * stock.flops);
      const auto b = wavy_vector(A);
      const Solved solved = solve_once(ours.ksp, b);
      EXPECT_EQ(solved.counts.solves, 1);
      EXPECT_LE(std::abs(solved.iterations - solve_once(stock.ksp, b).iterations), is_single ? 1 : 0);
    }
  }
}

TEST_F(FirstProducts, AreLeftToPetscIfTheCoarseningReadsTheGraphsWeights) {
  const auto A = Diffusion{30, 1, 100}.matrix();
  std::vector<std::string> variants{"-pc_gamg_mat_coarsen_type hem"};
  if (world_size() > 1) variants.emplace_back("-pc_gamg_asm_hem_aggs 3");  // On one rank, stock crashes.
  for (const std::string &options : variants) {
    SCOPED_TRACE(options);
    const StockLevels stock = set_up_gamg(A, "-ksp_shellgraph 0 " + options);
    const StockLevels ours = set_up_gamg(A, "-ksp_shellgraph " + options);
    expect_same_levels(ours.ksp, stock.ksp);
    EXPECT_EQ(ours.flops, stock.flops);
  }
}

// The device renews a level only after a recorded solve. Otherwise PETSc must, although it has never planned that.
TEST_F(FirstProducts, TakeNewValuesWithAndWithoutASolve) {
  const auto A = Diffusion{40}.matrix();
  const StockLevels stock = set_up_gamg(A, "-ksp_shellgraph 0"), ours = set_up_gamg(A, "-ksp_shellgraph");
  for (const int jump : {2, 3, 4, 5, 6}) {
    if (jump == 4) {
      EXPECT_EQ(solve_once(ours.ksp, wavy_vector(A)).counts.solves, 1);
    }
    Diffusion{40, 1, static_cast<PetscReal>(jump)}.fill(A);
    for (KSP ksp : {KSP(stock.ksp), KSP(ours.ksp)}) OK(PCSetUp(pc_of(ksp)));
    expect_same_levels(ours.ksp, stock.ksp);
  }
}

TEST_F(FirstProducts, AreLeftToPetscWhenMemoryIsShort) {
  const auto A = Diffusion{40}.matrix();
  const StockLevels stock = set_up_gamg(A, "-ksp_shellgraph 0");
  for (PetscInt64 room = 1000; room < 2000000; room += room / 2) {
    empty_cache();
    const std::string limit = "-shellgraph_memory_limit " + std::to_string(plugin_memory() + room);
    expect_same_levels(set_up_gamg(A, "-ksp_shellgraph " + limit).ksp, stock.ksp);
  }
}

}  // namespace
