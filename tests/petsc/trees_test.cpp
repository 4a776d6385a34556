// Solvers inside solvers.
#include "stand_ins.hpp"
#include "support.hpp"

namespace {

const std::string flexible = "-ksp_type fgmres ";

void expect_same_inner_results(const SolverPair &pair) {
  const std::vector<KSP> stock = solvers_in(pc_of(pair.stock)), ours = solvers_in(pc_of(pair.ours));
  ASSERT_EQ(ours.size(), stock.size());
  for (std::size_t k = 0; k < ours.size(); ++k) {
    PetscInt expected = 0, found = 0;
    OK(KSPGetIterationNumber(stock[k], &expected));
    OK(KSPGetIterationNumber(ours[k], &found));
    EXPECT_LE(std::abs(found - expected), is_single ? 2 : 0) << "Solver " << k;
    EXPECT_STREQ(KSPConvergedReasons[reason_of(ours[k])], KSPConvergedReasons[reason_of(stock[k])]) << "Solver " << k;
  }
}

void expect_tree(Mat A, const std::string &options, const std::function<PetscErrorCode(KSP)> &change = nullptr) {
  SCOPED_TRACE(options);
  SolverPair pair(A, options);
  if (const ScopedOptions scoped(options); change) pair.configure(change);
  pair.tolerance = by_precision(1e-4, 5e-2);
  pair.expect_recorded(wavy_vector(A));
  EXPECT_GT(pair.last.reason, 0);
  expect_same_inner_results(pair);
  EXPECT_EQ(pair.expect_recorded(wavy_vector(A, 2)).records, 0);
}

// A stabilized saddle point system [A B; B' -C], whose first field has twice the unknowns of the second.
struct SaddlePoint {
  SaddlePoint() {
    Own<Mat> blocks[4];
    blocks[0] = Grid{12}.matrix();
    PetscInt rows = 0, first = 0;
    OK(MatGetLocalSize(blocks[0], &rows, nullptr));
    OK(MatGetOwnershipRange(blocks[0], &first, nullptr));
    OK(MatCreate(MPI_COMM_WORLD, blocks[1].out()));
    OK(MatSetSizes(blocks[1], rows, PETSC_DECIDE, 144, 72));
    OK(MatSetType(blocks[1], matrix_type()));
    for (PetscInt row = first; row < first + rows; ++row) {
      OK(MatSetValue(blocks[1], row, row / 2, 1, ADD_VALUES));
      OK(MatSetValue(blocks[1], row, (row / 2 + 7) % 72, -0.4, ADD_VALUES));
    }
    assemble(blocks[1]);
    OK(MatTranspose(blocks[1], MAT_INITIAL_MATRIX, blocks[2].out()));
    OK(MatMatMult(blocks[2], blocks[1], MAT_INITIAL_MATRIX, PETSC_DETERMINE, blocks[3].out()));
    OK(MatScale(blocks[3], -0.05));
    const Mat handles[] = {blocks[0], blocks[1], blocks[2], blocks[3]};
    OK(MatCreateNest(MPI_COMM_WORLD, 2, nullptr, 2, nullptr, handles, nest.out()));
    OK(MatNestGetISs(nest, fields, nullptr));
    OK(MatConvert(nest, MATAIJ, MAT_INITIAL_MATRIX, aij.out()));
    Mat converted = aij;
    OK(MatConvert(aij, matrix_type(), MAT_INPLACE_MATRIX, &converted));
  }

  PetscErrorCode split(KSP ksp) const {
    OK(PCFieldSplitSetIS(pc_of(ksp), "0", fields[0]));
    return PCFieldSplitSetIS(pc_of(ksp), "1", fields[1]);
  }

  Own<Mat> nest, aij;
  IS fields[2] = {};
};

const std::string schur = flexible +
                          "-pc_type fieldsplit -pc_fieldsplit_type schur -fieldsplit_0_ksp_type cg "
                          "-fieldsplit_0_pc_type jacobi -fieldsplit_0_ksp_rtol 1e-5 -fieldsplit_1_ksp_type gmres "
                          "-fieldsplit_1_pc_type jacobi -fieldsplit_1_ksp_rtol 1e-2 ";

TEST(Trees, PreonlyAndASolverAsPreconditioner) {
  const auto A = Grid{}.matrix();
  for (const char *pc : {"jacobi", "bjacobi", "gamg", "ksp -ksp_ksp_type cg -ksp_pc_type jacobi"})
    expect_tree(A, std::string("-ksp_type preonly -pc_type ") + pc);
  for (const char *inner :
       {"cg", "gmres", "gmres -ksp_ksp_gmres_restart 3", "bcgs", "minres", "fgmres -ksp_ksp_max_it 4",
        "richardson -ksp_ksp_max_it 5", "chebyshev -ksp_ksp_max_it 5", "preonly", "cr", "cgs", "tfqmr", "fcg",
        "gcr -ksp_ksp_gcr_restart 3", "pipecg", "pipecg -ksp_ksp_max_it 2", "fcg -ksp_ksp_max_it 3", "lsqr",
        PetscDefined(USE_COMPLEX) ? "bcgs" : "bcgsl"})
    expect_tree(A, flexible + "-pc_type ksp -ksp_pc_type jacobi -ksp_ksp_rtol 1e-2 -ksp_ksp_type " + inner);
}

TEST(Trees, ThreeSolversDeep) {
  expect_tree(Grid{12, 0.2}.matrix(), flexible +
                                          "-pc_type ksp -ksp_ksp_type fgmres -ksp_ksp_rtol 1e-2 -ksp_pc_type ksp "
                                          "-ksp_ksp_ksp_type bcgs -ksp_ksp_ksp_rtol 0.3 -ksp_ksp_pc_type jacobi");
}

TEST(Trees, MultigridWithKrylovSmoothersAndAnIteratingCoarseSolve) {
  const auto A = Grid{30, 0, 0.01}.matrix(MATAIJ);
  const std::string gamg = flexible + "-pc_type gamg -pc_gamg_coarse_eq_limit 200 ";
  const std::string coarse =
      "-mg_coarse_ksp_type cg -mg_coarse_ksp_rtol 1e-3 -mg_coarse_ksp_norm_type preconditioned -mg_coarse_pc_type ";
  for (const char *smoother : {"gmres", "cg", "bcgs -mg_levels_ksp_max_it 1", "gmres -mg_levels_pc_type bjacobi"})
    expect_tree(A, gamg + "-mg_levels_ksp_type " + smoother);
  expect_tree(A, gamg + coarse + "jacobi");
  expect_tree(A, gamg + coarse + "gamg -mg_coarse_pc_gamg_coarse_eq_limit 20");
  for (const char *kind : {"additive", "full", "kaskade"}) expect_tree(A, gamg + "-pc_mg_type " + kind);
}

TEST(Trees, BlocksIterateEachOnTheirOwn) {
  const auto A = Grid{20, 0.2}.matrix();
  const std::string blocks = flexible + "-pc_type bjacobi -sub_ksp_rtol 1e-2 -sub_ksp_type ";
  for (const char *inner :
       {"gmres", "bcgs -sub_pc_type jacobi", "gmres -pc_bjacobi_local_blocks 3", "preonly -pc_bjacobi_local_blocks 2"})
    expect_tree(A, blocks + inner);
  // The ranks differ in their methods too.
  expect_tree(A, blocks + (world_rank() % 2 == 0 ? "gmres -sub_pc_type none" : "preonly -sub_pc_type jacobi"));
  expect_tree(A,
              flexible + "-pc_type asm -sub_ksp_rtol 1e-2 -sub_ksp_type " + (world_rank() == 0 ? "gmres" : "preonly"));
}

TEST(Trees, ManySmallBlocks) {
  const auto A = Grid{20, 0.2}.matrix(MATAIJ);
  for (const std::string outer : {"bjacobi", "asm"}) {
    for (const std::string inner : {"jacobi", "sor", "ilu", "icc", "lu"}) {
      SolverPair pair(A, words({"-pc_bjacobi_local_blocks 35 -pc_asm_local_blocks 35 -sub_pc_sor_omega 1.2 "
                                "-sub_pc_sor_its 2 -ksp_max_it 12 -pc_type",
                                outer, "-sub_pc_type", inner}));
      pair.expect_recorded(wavy_vector(A));
      expect_same_inner_results(pair);
      const std::string view = text_of(ShellGraphView);
      if (world_rank() == 0) {
        EXPECT_HAS(view, words({"shared kernels: PC", outer + ": 35 blocks with PC", inner}));
      }
      OK(MatShift(A, 0.125));
      EXPECT_EQ(pair.expect_recorded(wavy_vector(A)).records, 0);
    }
  }
  expect_tree(A, flexible +
                     "-pc_type bjacobi -pc_bjacobi_local_blocks 33 -sub_ksp_type richardson -sub_ksp_max_it 2 "
                     "-sub_pc_type jacobi");
}

TEST(Trees, BlocksThatDifferOrHaveSeveralUnknownsANode) {
  const auto A = Grid{12, 0.2}.matrix(MATAIJ);
  SolverPair pair(A, "-pc_type bjacobi -pc_bjacobi_local_blocks 3 -sub_pc_type sor");
  pair.expect_recorded(wavy_vector(A));
  pair.configure([](KSP ksp) { return PCSORSetOmega(pc_of(solvers_in(pc_of(ksp))[1]), 1.5); });
  pair.expect_recorded(wavy_vector(A));

  SolverPair mixed(A, "-pc_type bjacobi -pc_bjacobi_local_blocks 3 -sub_pc_factor_mat_ordering_type rcm");
  mixed.expect_recorded(wavy_vector(A));
  mixed.configure([](KSP ksp) { return PCSetType(pc_of(solvers_in(pc_of(ksp))[1]), PCLU); });
  for (const bool transposed : {false, true}) {
    mixed.transposed = transposed;
    mixed.expect_recorded(wavy_vector(A));
  }

  Grid grid{12, 0.2};
  grid.block_size = 2;
  Own<Mat> with_inodes;
  OK(MatConvert(grid.matrix(MATBAIJ), MATAIJ, MAT_INITIAL_MATRIX, with_inodes.out()));
  expect_tree(grid.matrix(MATBAIJ), "-pc_type bjacobi -pc_bjacobi_local_blocks 3");
  expect_tree(with_inodes, "-pc_type bjacobi -pc_bjacobi_local_blocks 3 -sub_pc_type sor");
}

TEST(Trees, MultiplicativeSchwarz) {
  const auto A = Grid{12, 0.2}.matrix();
  const std::string schwarz = flexible + "-pc_type asm -pc_asm_local_type multiplicative -pc_asm_local_blocks ";
  for (const char *variant : {"1", "3", "3 -pc_asm_type basic", "1 -pc_asm_type interpolate",
                              "3 -sub_ksp_type gmres -sub_ksp_rtol 1e-2 -pc_asm_overlap 2"})
    expect_tree(A, schwarz + variant);
}

TEST(Trees, BlocksOnSeveralRanks) {
  if (world_size() == 1) GTEST_SKIP();
  const auto A = Grid{12, 0.2}.matrix();
  for (int blocks = 1; blocks < world_size(); ++blocks) {
    for (const char *inner : {"", " -sub_ksp_type gmres -sub_ksp_rtol 1e-2 -sub_pc_type jacobi"}) {
      SolverPair pair(A, flexible + "-pc_type bjacobi -pc_bjacobi_blocks " + std::to_string(blocks) + inner);
      pair.tolerance = by_precision(1e-4, 5e-2);
      for (const int records : {1, 0}) {
        const ShellGraphCounters counts = pair.expect_agreement(wavy_vector(A));
        EXPECT_EQ(std::tuple(counts.solves, counts.host_steps, counts.records), std::tuple(1, 0, records));
        expect_same_inner_results(pair);
        OK(MatShift(A, 0.125));
      }
    }
  }
}

TEST(Trees, ATransposedKaskadeCycle) {
  const auto A = Grid{20, 0.1}.matrix(MATAIJ);
  SolverPair pair(A, "-pc_type gamg -pc_mg_type kaskade -ksp_max_it 10");
  pair.transposed = true;
  pair.expect_recorded(wavy_vector(A));
}

TEST(Trees, AnExplicitSchurComplement) {
  const SaddlePoint problem;
  const std::string options = schur + (world_size() == 1 ? "-fieldsplit_1_pc_type lu " : "") +
                              "-pc_fieldsplit_schur_precondition full -pc_fieldsplit_schur_fact_type ";
  for (const char *factorization : {"full", "lower"}) {
    SolverPair pair(problem.aij, options + factorization);
    pair.configure([&](KSP ksp) { return problem.split(ksp); });
    pair.tolerance = by_precision(1e-4, 5e-2);
    pair.compared_norms = 1;                                // The next is as small as the inner solves' errors.
    const int solves = PETSC_VERSION_LT(3, 24, 0) ? 1 : 2;  // Stock 3.23 fails with new values.
    for (int solve = 0; solve < solves; ++solve) {
      pair.expect_recorded(wavy_vector(problem.aij));
      OK(MatScale(problem.aij, 2));
    }
  }
}

// The preconditioned right-hand side is nothing but rounding error.
TEST(Trees, APseudoInverseLeavesNothingInTheNullSpace) {
  const auto A = Grid{4, 0, 0, true}.matrix(MATAIJ);
  const auto constant = wavy_vector(A), x = copy_of(constant);
  OK(VecSet(constant, 1));
  const SolverPair pair(
      A, "-pc_type svd -ksp_max_it 3 -ksp_rtol 1e-3" + std::string(is_single ? " -pc_svd_zero_sing 1e-4" : ""));
  const ScopedOptions recorded("-ksp_shellgraph -shellgraph_strict");
  const Counted counted;
  OK(KSPSolve(pair.ours, constant, x));
  EXPECT_EQ(counted.since().solves, 1);
  EXPECT_GT(reason_of(pair.ours), 0);
}

TEST(Trees, SchurComplementsOnAijAndOnANest) {
  const SaddlePoint problem;
  for (Mat A : {Mat(problem.aij), Mat(problem.nest)}) {
    for (const char *variant : {"full", "lower", "upper", "diag", "full -pc_fieldsplit_schur_precondition selfp",
                                "full -fieldsplit_1_inner_ksp_type preonly -fieldsplit_1_inner_pc_type jacobi",
                                "full -fieldsplit_1_upper_ksp_type preonly -fieldsplit_1_upper_pc_type jacobi"})
      expect_tree(A, schur + "-pc_fieldsplit_schur_fact_type " + variant, [&](KSP ksp) { return problem.split(ksp); });
  }
}

TEST(Trees, NestedVectors) {
  const SaddlePoint problem;
  OK(MatNestSetVecType(problem.nest, VECNEST));
  VecType type = nullptr;
  const auto b = wavy_vector(problem.nest);
  OK(VecGetType(b, &type));
  ASSERT_STREQ(type, VECNEST);
  for (const char *variant : {"", "-ksp_initial_guess_nonzero", "-pc_fieldsplit_type multiplicative"})
    expect_tree(problem.nest, schur + variant, [&](KSP ksp) { return problem.split(ksp); });
  SolverPair(problem.nest, "-ksp_type gmres -pc_type jacobi -ksp_max_it 20").expect_recorded(b);
}

TEST(Trees, TransposedSchurFactorizations) {
  const SaddlePoint problem;
  const auto scaling = wavy_vector(problem.aij);
  OK(VecShift(scaling, 5));
  OK(MatDiagonalScale(problem.aij, scaling, nullptr));  // No longer symmetric.
  for (const char *variant : {"full", "lower", "upper", "diag"}) {
    SolverPair pair(problem.aij, schur + "-fieldsplit_0_ksp_type gmres -pc_fieldsplit_schur_fact_type " + variant);
    pair.configure([&](KSP ksp) { return problem.split(ksp); });
    pair.tolerance = by_precision(1e-4, 5e-2);
    pair.transposed = true;
    pair.expect_recorded(wavy_vector(problem.aij));
  }
}

TEST(Trees, LeastSquaresCommutator) {
  const SaddlePoint problem;
  const std::string lsc = schur + "-pc_fieldsplit_schur_precondition self -fieldsplit_1_pc_type lsc ";
  for (const char *variant : {"-fieldsplit_1_lsc_pc_type jacobi", "-fieldsplit_1_pc_lsc_scale_diag"})
    expect_tree(problem.aij, lsc + variant, [&](KSP ksp) { return problem.split(ksp); });
  Mat stabilization = nullptr, stiffness = nullptr;
  OK(MatNestGetSubMat(problem.nest, 1, 1, &stabilization));
  OK(MatNestGetSubMat(problem.nest, 0, 0, &stiffness));
  expect_tree(problem.aij, lsc + "-fieldsplit_1_pc_lsc_commute", [&](KSP ksp) {
    Mat complement = nullptr;
    OK(problem.split(ksp));
    OK(KSPSetUp(ksp));
    OK(PCFieldSplitSchurGetS(pc_of(ksp), &complement));
    auto *owner = reinterpret_cast<PetscObject>(complement);
    OK(PetscObjectCompose(owner, "LSC_L", reinterpret_cast<PetscObject>(stiffness)));
    return PetscObjectCompose(owner, "LSC_Qscale", reinterpret_cast<PetscObject>(stabilization));
  });
}

TEST(Trees, SweepsOverFields) {
  Grid grid{12, 0.2};
  for (const PetscInt fields : {2, 3}) {
    grid.block_size = fields;
    const auto A = grid.matrix();
    for (const char *kind : {"additive", "multiplicative", "symmetric_multiplicative"})
      expect_tree(A, std::string("-pc_type fieldsplit -pc_fieldsplit_type ") + kind);
  }
}

TEST(Trees, NewValuesAndInnerTolerancesNeedNoNewRecording) {
  const SaddlePoint problem;
  SolverPair pair(problem.aij, schur);
  pair.configure([&](KSP ksp) { return problem.split(ksp); });
  pair.tolerance = by_precision(1e-4, 5e-2);
  pair.expect_recorded(wavy_vector(problem.aij));
  OK(MatScale(problem.aij, 3));
  pair.configure(
      [](KSP ksp) { return KSPSetTolerances(solvers_in(pc_of(ksp))[1], 0.1, PETSC_CURRENT, PETSC_CURRENT, 50); });
  EXPECT_EQ(pair.expect_recorded(wavy_vector(problem.aij)).records, 0);
  expect_same_inner_results(pair);
}

TEST(Trees, AnUnknownNodeIsTheOnlyHostStep) {
  const auto A = Grid{30, 0, 0.01}.matrix(MATAIJ);
  SolverPair pair(A, flexible + "-pc_type gamg -mg_levels_1_ksp_type lgmres");
  const ShellGraphCounters counts = pair.expect_agreement(wavy_vector(A));
  EXPECT_EQ(counts.solves, 1);
  EXPECT_EQ(counts.host_steps, 2 * pair.last.iterations);
  EXPECT_HAS(view_of(pair.ours), "host step: KSP lgmres (mg_levels_1_)");
}

TEST(Trees, AHostStepInTheBlockOfOneRank) {
  const ScopedOptions alone("-shellgraph_ranks_per_gpu 1");  // In a team, all blocks together are the host step.
  const auto A = Grid{}.matrix(MATAIJ);
  SolverPair pair(
      A, flexible + "-pc_type bjacobi -sub_ksp_rtol 1e-2 -sub_ksp_type " + (world_rank() == 0 ? "lgmres" : "cg"));
  EXPECT_EQ(pair.expect_agreement(wavy_vector(A)).solves, 1);
  EXPECT_HAS(view_of(pair.ours), "KSP lgmres (sub_)");
}

// CG breaks down on an indefinite matrix.
TEST(Trees, AnInnerFailureReachesTheOuterSolve) {
  const auto A = Grid{12, 0, -2}.matrix();
  for (const char *outer : {"fgmres", "cg", "preonly"}) {
    for (const char *pc : {"ksp -ksp_ksp_type cg -ksp_pc_type none", "bjacobi -sub_ksp_type cg -sub_pc_type none"}) {
      SolverPair pair(A, std::string("-ksp_type ") + outer + " -pc_type " + pc);
      EXPECT_EQ(pair.expect_agreement(wavy_vector(A)).solves, 1);
      EXPECT_EQ(pair.last.reason, KSP_DIVERGED_PC_FAILED);
    }
  }
  const ScopedOptions recorded("-ksp_shellgraph");
  SolverPair pair(A, flexible + "-pc_type ksp -ksp_ksp_type cg -ksp_pc_type none -ksp_ksp_error_if_not_converged");
  EXPECT_HAS(error_of([&] { return KSPSolve(pair.ours, wavy_vector(A), wavy_vector(A)); }), "DIVERGED_INDEFINITE_MAT");
}

PetscInt64 vectors_used_by(Mat A, const std::string &options) {
  PetscInt rows = 0;
  const ScopedOptions without_cache("-shellgraph_cache_limit 0");
  OK(MatGetLocalSize(A, &rows, nullptr));
  SolverPair(A, "-ksp_type cg -pc_type none -ksp_max_it 1").expect_recorded(wavy_vector(A));  // Mirrors the matrix.
  const PetscInt64 before = plugin_memory();
  SolverPair pair(A, options);
  pair.tolerance = by_precision(1e-4, 5e-2);
  EXPECT_EQ(pair.expect_agreement(wavy_vector(A)).solves, 1);
  return (plugin_memory() - before) / (rows * static_cast<PetscInt64>(sizeof(PetscScalar)));
}

TEST(Trees, ABasisGrowsOnlyAsFarAsItIsUsed) {
  const auto A = Grid{300, 0.1, 2}.matrix();
  const std::string options = "-ksp_type gmres -ksp_gmres_restart 1000 -pc_type jacobi";
  EXPECT_LT(vectors_used_by(A, options), 200);
  const auto hard = Grid{40, 0.1, 0}.matrix();
  for (const std::string &solver :
       {options, flexible + "-ksp_gmres_restart 1000 -pc_type none",
        flexible + "-pc_type ksp -ksp_pc_type none -ksp_ksp_gmres_restart 200 -ksp_ksp_rtol 1e-3"}) {
    SolverPair pair(hard, solver + " -ksp_rtol 1e-4 -ksp_gmres_cgs_refinement_type refine_always");
    pair.tolerance = by_precision(1e-4, 5e-2);
    EXPECT_EQ(pair.expect_agreement(wavy_vector(hard)).host_steps, 0);
    EXPECT_EQ(pair.expect_recorded(wavy_vector(hard)).records, 0);
  }
}

// A W cycle uses its smoothers, and so their bases, many more times than a V cycle does.
TEST(Trees, RepeatedUsesOfASolverShareItsWorkVectors) {
  const auto A = Grid{150, 0, 0.01}.matrix(MATAIJ);
  const std::string options = flexible + "-pc_type gamg -mg_levels_ksp_type gmres -mg_levels_ksp_max_it 8 ";
  EXPECT_LE(vectors_used_by(A, options + "-pc_mg_cycle_type w -pc_mg_multiplicative_cycles 3"),
            vectors_used_by(A, options) + 8);
}

TEST(Trees, AWarmSolveMakesFewReductionsHoweverLargeTheTree) {
  if (world_size() == 1) GTEST_SKIP();
  const SaddlePoint problem;
  SolverPair pair(problem.aij, schur + "-fieldsplit_0_pc_type gamg -fieldsplit_1_pc_type bjacobi");
  pair.configure([&](KSP ksp) { return problem.split(ksp); });
  const auto b = wavy_vector(problem.aij), x = copy_of(b);
  const ScopedOptions recorded("-ksp_shellgraph -shellgraph_strict");
  for (int solve = 0; solve < 2; ++solve) OK(KSPSolve(pair.ours, b, x));  // These two compare the operator.
  const int before = reductions_started();
  OK(KSPSolve(pair.ours, b, x));
  const int reductions = reductions_started() - before;
  const bool has_teams = view_of(pair.ours).find("ranks share") != std::string::npos;
  EXPECT_GT(reductions, 0);
  EXPECT_LE(reductions, has_teams ? 11 : 3);  // A team also agrees around each hand-over.
}

}  // namespace
