// The direct solver, as a solver type of its own and in place of other packages.
#include <cmath>
#include <limits>

#include "support.hpp"

namespace {

constexpr PetscReal direct_accuracy = by_precision(1e-12, 2e-4);
const std::string stand_in = " -shellgraph_direct 1 ";

std::string one_team() {
  return "-shellgraph_ranks_per_node 0 -shellgraph_ranks_per_gpu " + std::to_string(world_size());
}

// One team, a device for each rank, and if the ranks allow it several teams.
std::vector<std::string> layouts() {
  if (world_size() == 1) return {""};
  std::vector<std::string> all{one_team(), "-shellgraph_ranks_per_gpu 1"};
  if (world_size() > 2) all.emplace_back("-shellgraph_ranks_per_gpu 2");
  return all;
}

std::string direct_options(const std::string &package, const std::string &factorization = "lu") {
  return "-ksp_type preonly -pc_type " + factorization + " -pc_factor_mat_solver_type " + package + " ";
}

bool has_in_view(KSP ksp, const std::string &part) {
  int has = view_of(ksp).find(part) != std::string::npos ? 1 : 0;
  MPI_Bcast(&has, 1, MPI_INT, 0, PETSC_COMM_WORLD);
  return has != 0;
}

// A solver whose options hold for as long as it lives.
struct Direct {
  Direct(Mat A, const std::string &text) : options(text) {
    OK(KSPCreate(PetscObjectComm(reinterpret_cast<PetscObject>(A)), ksp.out()));
    OK(KSPSetOperators(ksp, A, A));
    OK(KSPSetFromOptions(ksp));
  }

  Own<Vec> solve(Vec b, bool transposed = false) const {
    Own<Vec> x = copy_of(b);
    OK((transposed ? KSPSolveTranspose : KSPSolve)(ksp, b, x));
    return x;
  }

  // For a right-hand side that is made from a known solution.
  PetscReal error(Mat A, bool transposed = false) const {
    const Own<Vec> solution = wavy_vector(A), b = wavy_vector(A);
    OK((transposed ? MatMultTranspose : MatMult)(A, solution, b));
    return distance(solve(b, transposed), solution);
  }

  Mat factor() const {
    Mat found = nullptr;
    OK(PCFactorSetUpMatSolverType(pc_of(ksp)));
    OK(PCFactorGetMatrix(pc_of(ksp), &found));
    return found;
  }

  bool says(const std::string &part) const { return has_in_view(ksp, part); }
  bool is_ours() const { return says("factorizations with this analysis"); }

  ScopedOptions options;
  Own<KSP> ksp;
};

// Those of this PETSc that can factor the matrix.
std::vector<std::string> packages_for(Mat A, MatFactorType type = MAT_FACTOR_LU) {
  std::vector<std::string> found;
  for (const char *package : {"petsc", "mumps", "superlu", "superlu_dist", "umfpack"}) {
    PetscBool is_there = PETSC_FALSE;
    OK(MatGetFactorAvailable(A, package, type, &is_there));
    if (is_there) found.emplace_back(package);
  }
  return found;
}

Own<Mat> matrix_with(PetscInt size, const std::function<void(Mat, PetscInt)> &fill_row) {
  Own<Mat> A;
  PetscInt first = 0, last = 0;
  OK(MatCreate(PETSC_COMM_WORLD, A.out()));
  OK(MatSetSizes(A, PETSC_DECIDE, PETSC_DECIDE, size, size));
  OK(MatSetType(A, MATAIJ));
  OK(MatSetUp(A));
  OK(MatGetOwnershipRange(A, &first, &last));
  for (PetscInt row = first; row < last; ++row) fill_row(A, row);
  assemble(A);
  return A;
}

Own<Mat> converted(Mat A, MatType type) {
  Own<Mat> result;
  OK(MatConvert(A, type, MAT_INITIAL_MATRIX, result.out()));
  return result;
}

// The complex grid is Hermitian, and its real part is symmetric.
Own<Mat> symmetric_grid(const Grid &grid) {
  Own<Mat> A = grid.matrix(MATAIJ);
  OK(MatRealPart(A));
  OK(MatSetOption(A, MAT_SYMMETRIC, PETSC_TRUE));
  return A;
}

Own<Mat> flow_grid() {
  Grid grid{16};
  grid.convection = 0.4;
  return grid.matrix(MATAIJ);
}

// [A Bᵀ; B 0], where each constraint ties two neighbours together.
Own<Mat> saddle_point_nest() {
  const Own<Mat> A = symmetric_grid({16});
  PetscInt columns = 0, first = 0, last = 0;
  OK(MatGetLocalSize(A, nullptr, &columns));
  Own<Mat> B, transposed, nest;
  OK(MatCreateAIJ(PETSC_COMM_WORLD, PETSC_DECIDE, columns, 64, 256, 2, nullptr, 2, nullptr, B.out()));
  OK(MatGetOwnershipRange(B, &first, &last));
  for (PetscInt row = first; row < last; ++row) {
    OK(MatSetValue(B, row, 4 * row, 1, INSERT_VALUES));
    OK(MatSetValue(B, row, 4 * row + 1, -1, INSERT_VALUES));
  }
  assemble(B);
  OK(MatTranspose(B, MAT_INITIAL_MATRIX, transposed.out()));
  const Mat blocks[] = {A, transposed, B, nullptr};
  OK(MatCreateNest(PETSC_COMM_WORLD, 2, nullptr, 2, nullptr, blocks, nest.out()));
  OK(MatSetOption(nest, MAT_SYMMETRIC, PETSC_TRUE));
  return nest;
}

Own<Mat> singular_grid() {
  Grid grid{16};
  grid.shift = 0;
  grid.is_neumann = true;
  return grid.matrix(MATAIJ);
}

bool lacks_cudss() {
  if (!on_gpu()) return false;
  const Own<Mat> A = Grid{3}.matrix(MATAIJ);
  const Direct direct(A, direct_options("shellgraph"));
  OK(KSPSetUp(direct.ksp));
  return !direct.says("cuDSS");
}

// Numbers this small have too few digits for a small backward error.
Own<Vec> faint_vector(Mat A) {
  Own<Vec> faint = wavy_vector(A);
  OK(VecScale(faint, 1000 * std::numeric_limits<PetscReal>::denorm_min()));
  return faint;
}

bool is_faint(Vec v) {
  PetscReal largest = 0;
  OK(VecNorm(v, NORM_INFINITY, &largest));
  return largest > 0 && largest < std::numeric_limits<PetscReal>::min();
}

Own<Mat> random_columns(Mat A, PetscInt count) {
  PetscInt rows = 0;
  Own<Mat> columns;
  OK(MatGetLocalSize(A, &rows, nullptr));
  OK(MatCreateDense(PETSC_COMM_WORLD, rows, PETSC_DECIDE, PETSC_DETERMINE, count, nullptr, columns.out()));
  OK(MatSetRandom(columns, nullptr));
  return columns;
}

// Not all of cuDSS's solves fit in a graph, so there may be many launches.
ShellGraphCounters expect_no_host_step(SolverPair &pair, Vec b) {
  const ShellGraphCounters counts = pair.expect_agreement(b);
  EXPECT_EQ(counts.solves, 1);
  EXPECT_EQ(counts.host_steps, 0);
  return counts;
}

}  // namespace

// On a GPU, nothing stands in or is recorded without cuDSS.
class DirectStandIn : public testing::Test {
  void SetUp() override {
    if (lacks_cudss()) GTEST_SKIP() << "cuDSS was not found";
  }
};

TEST(Direct, SolvesWithEachFormat) {
  Grid grid{16};
  grid.block_size = 2;
  grid.first_rank_is_empty = world_size() > 2;
  const Own<Mat> symmetric = symmetric_grid(grid);
  grid.convection = 0.4;
  const Own<Mat> general = grid.matrix(MATAIJ);
  for (const auto &[A, type, factorization] : {std::tuple<Mat, MatType, const char *>{general, MATAIJ, "lu"},
                                               {general, MATBAIJ, "lu"},
                                               {symmetric, MATAIJ, "cholesky"},
                                               {symmetric, MATBAIJ, "cholesky"},
                                               {symmetric, MATSBAIJ, "cholesky"}}) {
    SCOPED_TRACE(words({type, factorization}));
    const Direct direct(converted(A, type), direct_options("shellgraph", factorization));
    EXPECT_LT(direct.error(A), direct_accuracy);
    EXPECT_LT(direct.error(A, true), direct_accuracy);
    EXPECT_TRUE(direct.is_ours());
  }
}

TEST(Direct, HermitianAndIndefiniteMatricesHaveTheirInertia) {
  // Each block [d 1; 1 d] has the eigenvalues d ± 1.
  const PetscInt size = 120;
  const Own<Mat> A = matrix_with(size, [](Mat matrix, PetscInt row) {
    PetscScalar coupling = 1;
#ifdef PETSC_USE_COMPLEX
    coupling = PetscScalar(0, row % 2 == 0 ? 1 : -1);
#endif
    OK(MatSetValue(matrix, row, row, row < 40 ? 0.5 : row < 60 ? -3 : 3, INSERT_VALUES));
    OK(MatSetValue(matrix, row, row ^ 1, coupling, INSERT_VALUES));
  });
  OK(MatSetOption(A, MAT_HERMITIAN, PETSC_TRUE));
  const Direct direct(A, direct_options("shellgraph", "cholesky"));
  EXPECT_LT(direct.error(A), direct_accuracy);
  EXPECT_LT(direct.error(A, true), direct_accuracy);
  PetscInt negative = 0, zero = 0, positive = 0;
  OK(MatGetInertia(direct.factor(), &negative, &zero, &positive));
  EXPECT_EQ(std::tuple(negative, zero, positive), (std::tuple<PetscInt, PetscInt, PetscInt>(40, 0, 80)));
}

TEST(Direct, SolvesSaddlePointsWithAZeroBlock) {
  const Own<Mat> nest = saddle_point_nest();
  for (const char *factorization : {"lu", "cholesky"}) {
    const Direct direct(nest, direct_options("shellgraph", factorization));
    EXPECT_LT(direct.error(nest), direct_accuracy) << factorization;
  }
}

TEST(Direct, SolvesOddPatterns) {
  const auto set = [](Mat A, PetscInt row, PetscInt column) {
    OK(MatSetValue(A, row, column, row == column ? 1000 : std::sin(static_cast<double>(3 * row + column)),
                   INSERT_VALUES));
  };
  const auto arrow = [&](Mat A, PetscInt row) {
    for (PetscInt column = 0; column < 900; ++column) {
      if (row == 0 || column == 0 || column == row) set(A, row, column);
    }
  };
  const auto triangle = [&](Mat A, PetscInt row) {
    for (PetscInt column = 0; column <= row; ++column) set(A, row, column);
  };
  const auto chain = [&](Mat A, PetscInt row) {
    set(A, row, row);
    set(A, row, row - 1);
  };
  const auto diagonal = [&](Mat A, PetscInt row) { set(A, row, row); };
  for (const Own<Mat> &A : {matrix_with(1, diagonal), matrix_with(300, diagonal), matrix_with(900, arrow),
                            matrix_with(40, triangle), matrix_with(500, chain)})
    EXPECT_LT(Direct(A, direct_options("shellgraph")).error(A), direct_accuracy);
}

TEST(Direct, SolvesBadlyScaledMatrices) {
  const Own<Mat> A = flow_grid();
  const Own<Vec> solution = wavy_vector(A), b = wavy_vector(A), rows = wavy_vector(A, 2), columns = wavy_vector(A, 3);
  OK(MatMult(A, solution, b));
  for (Vec scales : {Vec(rows), Vec(columns)}) {
    OK(VecScale(scales, by_precision(12, 3)));
    OK(VecExp(scales));
  }
  OK(MatDiagonalScale(A, rows, columns));
  OK(VecPointwiseMult(b, b, rows));
  const Own<Vec> x = Direct(A, direct_options("shellgraph")).solve(b);
  OK(VecPointwiseMult(x, x, columns));
  EXPECT_LT(distance(x, solution), direct_accuracy);
}

TEST(Direct, SolvesManyRightHandSidesInPlace) {
  const Own<Mat> A = flow_grid();
  const Direct direct(A, direct_options("shellgraph") + (lacks_cudss() ? "" : "-ksp_shellgraph"));
  for (const PetscInt count : {3, 65, 70}) {  // A panel has 64 columns.
    const Own<Mat> solutions = random_columns(A, count);
    for (const bool transposed : {false, true}) {
      EXPECT_LT(direct.error(A, transposed), direct_accuracy);
      if (transposed && PETSC_VERSION_LT(3, 24, 0)) continue;  // It has no transposed block solve with LU.
      Own<Mat> B, X;
      OK((transposed ? MatTransposeMatMult : MatMatMult)(A, solutions, MAT_INITIAL_MATRIX, PETSC_DETERMINE, B.out()));
      OK(MatDuplicate(B, MAT_COPY_VALUES, X.out()));
      OK(transposed ? KSPMatSolveTranspose(direct.ksp, B, X) : MatMatSolve(direct.factor(), X, X));
      EXPECT_LT(distance(X, solutions), direct_accuracy);
    }
  }
  EXPECT_LT(direct.error(A), direct_accuracy);
  EXPECT_TRUE(direct.says("this analysis: 1"));
}

TEST_F(DirectStandIn, JudgesEachColumnOnItsOwnScale) {
  const Own<Mat> A = flow_grid();
  for (const std::string &package : packages_for(A)) {
    const Own<Mat> B = random_columns(A, 3), X = random_columns(A, 3);
    Vec column = nullptr;
    OK(MatDenseGetColumnVec(B, 1, &column));
    OK(VecCopy(faint_vector(A), column));
    OK(MatDenseRestoreColumnVec(B, 1, &column));
    const Direct direct(A, direct_options(package) + stand_in);
    OK(KSPMatSolve(direct.ksp, B, X));
    EXPECT_FALSE(direct.is_ours()) << package;
    Own<Mat> product;
    OK(MatMatMult(A, X, MAT_INITIAL_MATRIX, PETSC_DETERMINE, product.out()));
    EXPECT_LT(distance(product, B), direct_accuracy);
  }
}

TEST(Direct, AnalysesAPatternOnce) {
  const Own<Mat> A = flow_grid();
  {
    const Direct direct(A, direct_options("shellgraph"));
    for (int step = 0; step < 2; ++step) {
      OK(MatShift(A, 1));
      EXPECT_LT(direct.error(A), direct_accuracy);
    }
  }
  const Own<Mat> other = flow_grid();
  const Direct direct(other, direct_options("shellgraph"));
  EXPECT_LT(direct.error(other), direct_accuracy);
  EXPECT_TRUE(direct.says("this analysis: 3"));

  OK(MatSetOption(other, MAT_NEW_NONZERO_ALLOCATION_ERR, PETSC_FALSE));
  OK(MatSetValue(other, 0, 200, 0.5, INSERT_VALUES));
  assemble(other);
  EXPECT_LT(direct.error(other), direct_accuracy);
  EXPECT_TRUE(direct.says("this analysis: 1"));
}

TEST(Direct, IsRecordedOnAllRanks) {
  if (lacks_cudss()) GTEST_SKIP() << "cuDSS was not found";
  for (const std::string &layout : layouts()) {
    SCOPED_TRACE(layout);
    const Own<Mat> A = flow_grid();
    const Direct direct(A, direct_options("shellgraph") + "-ksp_shellgraph -shellgraph_strict " + layout);
    const Counted counted;
    for (const bool transposed : {false, true, true, false}) {
      OK(MatShift(A, 1));
      EXPECT_LT(direct.error(A, transposed), direct_accuracy);
    }
    EXPECT_EQ(counted.since().solves, 4);
    EXPECT_EQ(counted.since().records, 2);
  }
}

TEST(Direct, FailsOnASingularMatrixAndRecovers) {
  const Own<Mat> A = singular_grid();
  const Direct direct(A, direct_options("shellgraph"));
  direct.solve(wavy_vector(A));
  EXPECT_EQ(reason_of(direct.ksp), KSP_DIVERGED_PC_FAILED);
  OK(MatShift(A, 1));
  EXPECT_LT(direct.error(A), direct_accuracy);
}

TEST_F(DirectStandIn, ServesEachPackage) {
  const Own<Mat> general = flow_grid(), symmetric = symmetric_grid({16});
  for (const auto &[A, type, factorization] :
       {std::tuple<Mat, MatFactorType, const char *>{general, MAT_FACTOR_LU, "lu"},
        {symmetric, MAT_FACTOR_CHOLESKY, "cholesky"}}) {
    for (const std::string &package : packages_for(A, type)) {
      SCOPED_TRACE(words({package, factorization}));
      const std::string options = direct_options(package, factorization);
      for (const char *refusal : {"-mat_shellgraph", "-mat_shellgraph -shellgraph_direct 0"}) {
        const Direct direct(A, options + refusal);
        EXPECT_LT(direct.error(A), direct_accuracy);
        EXPECT_FALSE(direct.is_ours());
      }
      const Direct direct(A, options + stand_in + "-mat_mumps_icntl_14 50");
      EXPECT_LT(direct.error(A), direct_accuracy);
      EXPECT_LT(direct.error(A, true), direct_accuracy);
      EXPECT_TRUE(direct.says("in place of " + package));
    }
  }
}

TEST_F(DirectStandIn, LeavesHardMatricesToThePackage) {
  const auto exchange = [](Mat A, PetscInt row) {  // It needs pivots from the other half.
    OK(MatSetValue(A, row, row, 0, INSERT_VALUES));
    OK(MatSetValue(A, row, (row + 100) % 300, 1, INSERT_VALUES));
    OK(MatSetValue(A, row, (row + 107) % 300, 0.5, INSERT_VALUES));
  };
  const auto with_empty_row = [](Mat A, PetscInt row) {
    OK(MatSetValue(A, row, row, row == 7 ? 0 : 1, INSERT_VALUES));
  };
  for (const Own<Mat> &A : {singular_grid(), matrix_with(300, exchange), matrix_with(30, with_empty_row)}) {
    const Own<Vec> b = wavy_vector(A);
    for (const std::string &package : packages_for(A)) {
      SCOPED_TRACE(package);
      if (package != "petsc" && package != "mumps") continue;  // The others may stop the program.
      Own<Vec> expected;
      KSPConvergedReason reason = KSP_CONVERGED_ITERATING;
      {
        const Direct stock(A, direct_options(package));
        expected = stock.solve(b);
        reason = reason_of(stock.ksp);
      }
      const Direct direct(A, direct_options(package) + stand_in);
      const Own<Vec> x = direct.solve(b);
      EXPECT_FALSE(direct.is_ours());
      EXPECT_EQ(reason_of(direct.ksp), reason);
      // On several ranks, MUMPS does not repeat its rounding, which decides a singular matrix's solution.
      if (reason > 0 && world_size() == 1) {
        EXPECT_LT(distance(x, expected), direct_accuracy);
      }
    }
  }
}

TEST_F(DirectStandIn, LeavesFactorsThatDoNotFitToThePackage) {
  const Own<Mat> A = flow_grid();
  for (const std::string &package : packages_for(A)) {
    const std::string limit = std::to_string(plugin_memory() + 40000 * sizeof(PetscScalar) / 8);
    const Direct direct(A, words({direct_options(package), stand_in, "-shellgraph_memory_limit", limit}));
    EXPECT_LT(direct.error(A), direct_accuracy);
    EXPECT_FALSE(direct.is_ours());
  }
}

TEST_F(DirectStandIn, HandsBackTheFactoredValuesAfterAnInaccurateSolve) {
  std::vector<std::string> ways{""};
  for (const std::string &layout : layouts()) ways.push_back("-ksp_shellgraph " + layout);
  for (const std::string &package : packages_for(flow_grid())) {
    for (const std::string &recorded : ways) {
      SCOPED_TRACE(words({package, recorded}));
      const Own<Mat> A = flow_grid(), factored = flow_grid();
      const Direct direct(A, words({direct_options(package), stand_in, recorded}));
      EXPECT_LT(direct.error(A), direct_accuracy);
      OK(KSPSetReusePreconditioner(direct.ksp, PETSC_TRUE));
      OK(MatShift(A, 5));
      EXPECT_TRUE(is_faint(direct.solve(faint_vector(A))));
      EXPECT_FALSE(direct.is_ours());
      EXPECT_LT(direct.error(factored), direct_accuracy);
      OK(KSPSetReusePreconditioner(direct.ksp, PETSC_FALSE));
      EXPECT_LT(direct.error(A), direct_accuracy);
    }
  }
}

TEST_F(DirectStandIn, KeepsPetscsOwnOperations) {
  if (world_size() > 1) GTEST_SKIP() << "PETSc's own factors are sequential";
  const Own<Mat> A = flow_grid();
  std::vector<Own<Vec>> pivots;
  for (const std::string &options : {std::string(), stand_in}) {
    const Direct direct(A, direct_options("petsc") + options);
    OK(KSPSetUp(direct.ksp));
    OK(MatGetDiagonal(direct.factor(), pivots.emplace_back(wavy_vector(A))));
  }
  EXPECT_EQ(distance(pivots[1], pivots[0]), 0);
  const Direct in_place(flow_grid(), direct_options("petsc") + stand_in + "-pc_factor_in_place");
  EXPECT_LT(in_place.error(A), direct_accuracy);
  EXPECT_FALSE(in_place.is_ours());
}

TEST_F(DirectStandIn, IsRecordedUnderOtherSolvers) {
  Grid grid{16};
  grid.block_size = 2;
  const Own<Mat> P = grid.matrix(MATAIJ);
  grid.convection = 0.4;
  const Own<Mat> A = grid.matrix(MATAIJ);
  const Own<Vec> b = wavy_vector(A);
  std::vector<std::string> trees{"-pc_type bjacobi -sub_pc_type lu", "-pc_type asm -sub_pc_type lu",
                                 "-pc_type asm -pc_asm_local_blocks 3 -sub_pc_type lu", "-pc_type redundant",
                                 "-pc_type asm -sub_pc_type lu -sub_pc_factor_mat_solver_type shellgraph"};
  if (!packages_for(A).empty()) {
    for (const char *method : {"gmres", "bcgs", "preonly"}) trees.push_back(words({"-pc_type lu -ksp_type", method}));
    trees.emplace_back("-pc_type fieldsplit -pc_fieldsplit_block_size 2 -fieldsplit_pc_type lu");
  }
  for (const std::string &layout : layouts()) {
    for (const std::string &tree : trees) {
      SCOPED_TRACE(words({tree, layout}));
      SolverPair pair(A, words({tree, layout}), P);
      const ScopedOptions options(stand_in);
      expect_no_host_step(pair, b);
      OK(MatShift(P, 0.1));
      EXPECT_EQ(expect_no_host_step(pair, b).records, 0);
      pair.transposed = true;
      expect_no_host_step(pair, b);
      const bool has_blocks = world_size() > 1 ? tree.find("-pc_type lu") != 0 && tree.find("field") == tree.npos
                                               : tree.find("local_blocks") != tree.npos;
      // An older PCREDUNDANT factors its copy before the plugin can know it for one.
      const bool is_alone = !has_blocks || (PETSC_VERSION_LT(3, 25, 0) && tree == "-pc_type redundant");
      EXPECT_TRUE(has_in_view(pair.ours, is_alone ? "with this analysis" : "side by side"));
    }
  }
}

TEST_F(DirectStandIn, FactorsCholeskyBlocksBesideAnEmptyOne) {
  Grid grid{16};
  grid.first_rank_is_empty = world_size() > 1;
  const Own<Mat> A = symmetric_grid(grid);
  const std::string tree = "-ksp_type cg -pc_type bjacobi -sub_pc_type cholesky";
  SolverPair pair(A, words({tree, one_team()}));
  const ScopedOptions options(stand_in);
  for (int step = 0; step < 2; ++step) {
    expect_no_host_step(pair, wavy_vector(A));
    OK(MatShift(A, 0.1));
  }
}

TEST_F(DirectStandIn, HandsAllBlocksBackAfterAnInaccurateSolveOnOneRank) {
  const std::string tree =
      repeatable_options() + "-ksp_type preonly -pc_type asm -pc_asm_local_blocks 2 -sub_pc_type lu ";
  const Own<Mat> A = flow_grid();
  const Own<Vec> b = wavy_vector(A), faint = faint_vector(A);
  PetscScalar *values = nullptr;
  PetscInt size = 0;
  OK(VecGetLocalSize(faint, &size));
  OK(VecGetArray(faint, &values));
  if (world_rank() + 1 < world_size()) std::fill_n(values, size, 0);
  OK(VecRestoreArray(faint, &values));
  const Own<Vec> expected = Direct(A, tree).solve(b);
  for (const std::string &layout : layouts()) {
    SCOPED_TRACE(layout);
    const Direct direct(A, words({tree, stand_in, "-ksp_shellgraph -shellgraph_strict", layout}));
    EXPECT_LT(distance(direct.solve(b), expected), direct_accuracy);
    EXPECT_TRUE(direct.says("side by side"));
    EXPECT_TRUE(is_faint(direct.solve(faint)));
    EXPECT_LT(distance(direct.solve(b), expected), direct_accuracy);
    if (layout == layouts().front()) {
      EXPECT_FALSE(direct.says("side by side"));
    }
  }
}

TEST_F(DirectStandIn, ASingularBlockFailsAsInPetsc) {
  const Own<Mat> A = matrix_with(
      60, [](Mat matrix, PetscInt row) { OK(MatSetValue(matrix, row, row, row == 59 ? 0 : 2, INSERT_VALUES)); });
  const Own<Vec> b = wavy_vector(A);
  for (const std::string &layout : layouts()) {
    for (const char *method : {"gmres", "preonly"}) {
      SCOPED_TRACE(words({method, layout}));
      const Direct direct(A, words({"-pc_type asm -pc_asm_local_blocks 2 -sub_pc_type lu -ksp_shellgraph -ksp_type",
                                    method, stand_in, layout}));
      direct.solve(b);
      EXPECT_EQ(reason_of(direct.ksp), KSP_DIVERGED_PC_FAILED);
    }
  }
}

#ifdef PETSC_HAVE_MUMPS

TEST_F(DirectStandIn, LeavesMumpsWhatOnlyItHas) {
  const Own<Mat> A = flow_grid();
  const std::string options = direct_options("mumps") + stand_in;
  for (const char *setting : {"-mat_mumps_icntl_24 1", "-mat_mumps_icntl_33 1", "-mat_mumps_cntl_3 1e-12"}) {
    const Direct direct(A, options + setting);
    EXPECT_LT(direct.error(A), direct_accuracy);
    EXPECT_FALSE(direct.is_ours()) << setting;
  }
  for (const PetscInt control : {14, 24}) {
    const Direct direct(A, options);
    OK(MatMumpsSetIcntl(direct.factor(), control, control == 14 ? 40 : 1));
    EXPECT_LT(direct.error(A), direct_accuracy);
    EXPECT_EQ(direct.is_ours(), control == 14);
  }
}

TEST_F(DirectStandIn, AnswersMumpsGetters) {
  const Own<Mat> A = flow_grid();
  constexpr PetscInt status = 1, factor_entries = 20;
  std::vector<PetscInt> entries;
  for (const std::string &options : {std::string(), stand_in}) {
    const Direct direct(A, direct_options("mumps") + options);
    EXPECT_LT(direct.error(A), direct_accuracy);
    PetscInt value = -1;
    OK(MatMumpsGetInfog(direct.factor(), status, &value));
    EXPECT_EQ(value, 0);
    EXPECT_EQ(direct.is_ours(), !options.empty());
    MPI_Barrier(PETSC_COMM_WORLD);
    OK(MatMumpsGetInfog(direct.factor(), factor_entries, &entries.emplace_back()));
    EXPECT_LT(direct.error(A), direct_accuracy);
    EXPECT_FALSE(direct.is_ours());
  }
  EXPECT_EQ(entries[1], entries[0]);

  const Direct direct(A, direct_options("mumps") + stand_in);
  EXPECT_LT(direct.error(A), direct_accuracy);
  if (world_rank() == 0) OK(MatMumpsGetInfog(direct.factor(), factor_entries, &entries[1]));
  EXPECT_GT(entries[1], 256);
  EXPECT_LT(direct.error(A), direct_accuracy);
  EXPECT_FALSE(direct.is_ours());
}

#endif
