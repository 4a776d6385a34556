#include <petscdmda.h>

#include "support.hpp"

namespace {

void expect_recorded(const Grid &grid, std::initializer_list<std::string> variants) {
  const auto A = grid.matrix();
  for (const auto &options : variants) SolverPair(A, options).expect_recorded(wavy_vector(A));
}

void expect_host_steps(Mat A, const std::string &options, const char *cause) {
  SolverPair pair(A, options);
  const auto counts = pair.expect_agreement(wavy_vector(A));
  EXPECT_EQ(counts.solves, 1) << options;
  EXPECT_GT(counts.host_steps, 0) << options;
  EXPECT_HAS(view_of(pair.ours), cause);
}

TEST(Preconditioners, JacobiVariants) {
  Grid grid{12, 0.2};
  expect_recorded(grid, {"-pc_type none", "-pc_type jacobi -pc_jacobi_abs", "-pc_type jacobi -pc_jacobi_type rowmax",
                         "-pc_type jacobi -pc_jacobi_type rowl1", "-pc_type mat -ksp_max_it 8"});
  grid.block_size = 3;
  expect_recorded(grid, {"-pc_type pbjacobi", "-pc_type bjacobi -sub_pc_type pbjacobi"});
}

TEST(Preconditioners, IncompleteFactors) {
  expect_recorded({}, {"", "-ksp_type cg -pc_type bjacobi -sub_pc_type icc", "-pc_type bjacobi -sub_pc_type jacobi"});
  expect_recorded({60, 0.2}, {""});
  if (world_size() == 1) expect_recorded({}, {"-pc_type ilu", "-ksp_type cg -pc_type icc"});
}

TEST(Preconditioners, FactorsWithFillAndInOtherOrders) {
  for (const std::string type : {"ilu", "icc"}) {
    const std::string pc = "-pc_type bjacobi -sub_pc_type " + type;
    const Grid grid{14, type == "ilu" ? PetscReal(0.2) : 0};
    expect_recorded(grid, {pc + " -sub_pc_factor_levels 2", pc + " -sub_pc_factor_mat_ordering_type rcm",
                           pc + " -sub_pc_factor_levels 1 -sub_pc_factor_mat_ordering_type nd"});
  }
}

// Also with new values, which must need no new recording.
void expect_recorded_both_ways(Mat A, const std::string &options) {
  SolverPair pair(A, options);
  for (const bool transposed : {false, true}) {
    pair.transposed = transposed;
    pair.expect_recorded(wavy_vector(A));
    OK(MatShift(A, 0.01));
    EXPECT_EQ(pair.expect_recorded(wavy_vector(A)).records, 0) << options;
  }
}

TEST(Preconditioners, CompleteFactors) {
  for (const std::string order : {"nd", "natural", "rcm"}) {
    const std::string pc = "-pc_type bjacobi -sub_pc_factor_mat_ordering_type " + order + " -sub_pc_type ";
    expect_recorded_both_ways(Grid{24, 0.2}.matrix(MATAIJ), pc + "lu");
    expect_recorded({24, 0.2}, {"-ksp_type preonly " + pc + "lu"});
    if (!PetscDefined(USE_COMPLEX)) expect_recorded({24}, {"-ksp_type preonly " + pc + "cholesky"});
  }
  // The coarse problem is too large for a dense inverse.
  expect_recorded({130, 0, 0.1}, {"-ksp_type cg -pc_type gamg -pc_gamg_coarse_eq_limit 5000"});
}

TEST(Preconditioners, FactorsOfADenseMatrix) {
  const auto A = Grid{8}.matrix(MATDENSE);
  SolverPair(A, "-pc_type bjacobi -sub_pc_type lu").expect_recorded(wavy_vector(A));
}

TEST(Preconditioners, Redundant) {
  Grid grid{12, 0.2};
  grid.first_rank_is_empty = true;
  expect_recorded_both_ways(grid.matrix(MATAIJ), "-pc_type redundant -redundant_pc_type ilu");
  expect_recorded({12, 0.2}, {"-ksp_type preonly -pc_type redundant",
                              "-ksp_type fgmres -pc_type redundant -redundant_ksp_type gmres -redundant_ksp_max_it 3 "
                              "-redundant_pc_type jacobi"});
}

TEST(Preconditioners, Svd) { expect_recorded_both_ways(Grid{6, 0.2}.matrix(MATAIJ), "-ksp_type preonly -pc_type svd"); }

TEST(Preconditioners, PointBlocksOfSeveralSizes) {
  const auto A = Grid{12, 0.2}.matrix(MATAIJ);
  PetscInt left = 0;
  OK(MatGetLocalSize(A, &left, nullptr));
  std::vector<PetscInt> sizes;
  for (PetscInt k = 0; left > 0; left -= sizes.back()) sizes.push_back(std::min(left, 1 + k++ % (3 + world_rank())));
  OK(MatSetVariableBlockSizes(A, static_cast<PetscInt>(sizes.size()), sizes.data()));
  expect_recorded_both_ways(A, "-pc_type vpbjacobi");
}

TEST(Preconditioners, Composite) {
  const auto A = Grid{12, 0.2}.matrix(MATAIJ);
  const std::string composite = "-pc_type composite -pc_composite_pcs jacobi,bjacobi";
  for (const char *kind : {"additive", "multiplicative", "symmetric_multiplicative"})
    expect_recorded_both_ways(A, composite + ",asm -pc_composite_type " + kind);
  SolverPair special(A, composite + " -pc_composite_type special");
  special.expect_recorded(wavy_vector(A));
  special.configure([&](KSP ksp) { return PCCompositeSpecialSetAlphaMat(pc_of(ksp), A); });
  special.expect_recorded(wavy_vector(A));
  special.configure([](KSP ksp) { return KSPSetReusePreconditioner(ksp, PETSC_TRUE); });
  OK(MatShift(A, 1));
  special.expect_recorded(wavy_vector(A));
  const auto P = Grid{12}.matrix(MATAIJ);
  for (const char *matrix : {"", " -pc_use_amat"})
    SolverPair(A, composite + " -pc_composite_type multiplicative" + matrix, P).expect_recorded(wavy_vector(A));
}

TEST(Preconditioners, Galerkin) {
  const auto A = Grid{12, 0.2}.matrix();
  Own<Mat> interpolation, coarse;
  PetscInt first = 0, last = 0;
  OK(MatGetOwnershipRange(A, &first, &last));
  OK(MatCreate(PETSC_COMM_WORLD, interpolation.out()));
  OK(MatSetSizes(interpolation, last - first, PETSC_DECIDE, 144, 36));
  OK(MatSetType(interpolation, matrix_type()));
  for (PetscInt row = first; row < last; ++row) OK(MatSetValue(interpolation, row, row / 4, 1, INSERT_VALUES));
  assemble(interpolation);
  OK(MatPtAP(A, interpolation, MAT_INITIAL_MATRIX, PETSC_DETERMINE, coarse.out()));
  for (const auto set_transfer : {PCGalerkinSetInterpolation, PCGalerkinSetRestriction}) {
    SolverPair pair(
        A, "-ksp_type fgmres -pc_type composite -pc_composite_type multiplicative -pc_composite_pcs galerkin,jacobi");
    pair.configure([&](KSP ksp) {
      PC galerkin = nullptr;
      KSP solver = nullptr;
      OK(PCCompositeGetPC(pc_of(ksp), 0, &galerkin));
      OK(set_transfer(galerkin, interpolation));
      OK(PCGalerkinGetKSP(galerkin, &solver));
      OK(KSPSetType(solver, KSPPREONLY));
      return KSPSetOperators(solver, coarse, coarse);
    });
    pair.expect_recorded(wavy_vector(A));
  }
}

TEST(Preconditioners, Transposes) {
  Grid grid{18, 0.2};
  grid.block_size = 3;
  const auto A = grid.matrix(MATAIJ);
  for (const char *type : {"restrict", "basic", "interpolate", "none"})
    expect_recorded_both_ways(A, std::string("-pc_type asm -pc_asm_type ") + type);
  for (const char *kind : {"additive", "multiplicative", "symmetric_multiplicative"})
    expect_recorded_both_ways(A, std::string("-pc_type fieldsplit -pc_fieldsplit_type ") + kind);
  const std::string gamg =
      "-pc_type gamg -pc_gamg_reuse_interpolation -mg_levels_ksp_type richardson -mg_levels_ksp_richardson_scale 0.6 ";
  for (const char *cycle : {"", "-pc_mg_type additive", "-pc_mg_distinct_smoothup -mg_levels_up_ksp_max_it 3"})
    expect_recorded_both_ways(Grid{20, 0.2}.matrix(MATAIJ), gamg + cycle);
  if (PetscDefined(USE_COMPLEX)) return;
  const auto symmetric = Grid{}.matrix(MATAIJ);
  OK(MatSetOption(symmetric, MAT_SYMMETRIC, PETSC_TRUE));
  OK(MatSetOption(symmetric, MAT_SYMMETRY_ETERNAL, PETSC_TRUE));
  expect_recorded_both_ways(symmetric, "-pc_type sor");
}

TEST(Preconditioners, TransposedSchwarzWithSeveralBlocks) {
  const auto A = Grid{14, 0.2}.matrix(MATAIJ);
  for (const std::string type : {"restrict", "basic"}) {
    SolverPair pair(A, "-pc_type asm -pc_asm_local_blocks 3 -pc_asm_type " + type);
    pair.share_preconditioner();
    pair.transposed = true;
    pair.expect_recorded(wavy_vector(A));
  }
}

TEST(Preconditioners, Sor) {
  Grid grid{14, 0.2};
  for (const bool is_empty : {false, true}) {
    grid.first_rank_is_empty = is_empty;
    expect_recorded(
        grid, {"-pc_type sor", "-pc_type sor -pc_sor_omega 1.3 -pc_sor_its 2", "-pc_type sor -pc_sor_local_forward",
               "-pc_type sor -pc_sor_local_backward -pc_sor_omega 0.8 -pc_sor_its 3",
               "-pc_type bjacobi -sub_pc_type sor -sub_pc_sor_symmetric"});
  }
  const std::string gamg = "-ksp_type cg -pc_type gamg -mg_levels_pc_type sor";
  expect_recorded({30, 0, 0.01}, {gamg, gamg + " -mg_levels_ksp_type richardson"});
}

// Block storage fills the blocks in, so that their rows become inodes.
TEST(Preconditioners, SorRelaxesInodesTogetherAndFollowsChanges) {
  Grid grid{12, 0.2};
  grid.block_size = 3;
  Own<Mat> A;
  OK(MatConvert(grid.matrix(MATBAIJ), MATAIJ, MAT_INITIAL_MATRIX, A.out()));
  SolverPair pair(A, "-pc_type sor");
  pair.expect_recorded(wavy_vector(A));
  OK(MatShift(A, 1));
  EXPECT_EQ(pair.expect_recorded(wavy_vector(A)).records, 0);
  pair.configure([](KSP ksp) { return PCSORSetOmega(pc_of(ksp), 1.2); });
  pair.expect_recorded(wavy_vector(A));
}

TEST(Preconditioners, AdditiveSchwarz) {
  for (const std::string type : {"restrict", "basic", "interpolate", "none"})
    expect_recorded({14, 0.2}, {"-pc_type asm -pc_asm_overlap 2 -pc_asm_type " + type});
  const auto A = Grid{14, 0.2}.matrix();
  for (const std::string blocks : {"3", "2 -pc_asm_type basic", "2 -pc_asm_overlap 0 -sub_pc_type sor"}) {
    SolverPair split(A, "-pc_type asm -pc_asm_local_blocks " + blocks);
    split.share_preconditioner();  // A graph partitioner need not make the same subdomains twice.
    split.expect_recorded(wavy_vector(A));
  }
  SolverPair pair(A, "-pc_type asm");
  pair.expect_recorded(wavy_vector(A));
  OK(MatShift(A, 1));
  EXPECT_EQ(pair.expect_recorded(wavy_vector(A)).records, 0);
}

TEST(Preconditioners, PivotShifts) {
  const auto A = Grid{8, 0, -3.5}.matrix(MATAIJ);
  for (const char *shift :
       {"icc", "ilu -sub_pc_factor_shift_type positive_definite",
        "ilu -sub_pc_factor_shift_type nonzero -sub_pc_factor_zeropivot 0.2 -sub_pc_factor_shift_amount 0.1",
        "ilu -sub_pc_factor_shift_type inblocks -sub_pc_factor_zeropivot 0.5 -sub_pc_factor_shift_amount 2"}) {
    SolverPair(A, std::string("-ksp_max_it 6 -pc_type bjacobi -sub_pc_type ") + shift).expect_recorded(wavy_vector(A));
  }
}

TEST(Preconditioners, ZeroPivotOnOneRankFailsAsInStock) {
  const auto A = Grid{}.matrix(MATAIJ);
  SolverPair pair(A, "");
  pair.expect_recorded(wavy_vector(A));
  if (world_rank() == 0) OK(MatSetValue(A, 0, 0, 0, INSERT_VALUES));
  assemble(A);
  pair.expect_agreement(wavy_vector(A));
  EXPECT_EQ(pair.last.reason, KSP_DIVERGED_PC_FAILED);
}

TEST(Preconditioners, Gamg) {
  const std::string gamg = "-ksp_type cg -pc_type gamg ";
  expect_recorded(
      {30, 0, 0.01},
      {gamg, gamg + "-pc_mg_cycle_type w -pc_gamg_coarse_eq_limit 8", gamg + "-pc_mg_multiplicative_cycles 2",
       gamg + "-mg_levels_ksp_type richardson -mg_levels_ksp_richardson_scale 0.6 -mg_levels_ksp_max_it 3",
       gamg + "-mg_levels_ksp_chebyshev_kind fourth", gamg + "-mg_levels_pc_type bjacobi",
       gamg + "-mg_coarse_pc_type svd", "-pc_type gamg -pc_mg_distinct_smoothup -mg_levels_up_ksp_max_it 3"});
  expect_recorded({4}, {gamg});
  expect_recorded({30, 0, 0.01}, {"-pc_type hmg -hmg_inner_pc_type gamg"});
}

TEST(Preconditioners, SingularCoarseProblem) {
  const auto A = Grid{30, 0, 0, true}.matrix();
  Own<MatNullSpace> space;
  OK(MatNullSpaceCreate(PETSC_COMM_WORLD, PETSC_TRUE, 0, nullptr, space.out()));
  OK(MatSetNullSpace(A, space));
  OK(MatSetTransposeNullSpace(A, space));
  // PETSc's default for a singular value that counts as zero is meant for double precision.
  const std::string accuracy = is_single ? "-ksp_rtol 1e-2 -mg_coarse_pc_svd_zero_sing 1e-4" : "-ksp_rtol 1e-6";
  for (const char *coarse : {"", " -mg_coarse_pc_type svd"}) {
    SolverPair pair(A, accuracy + " -ksp_type cg -pc_type gamg" + coarse);
    pair.tolerance = by_precision(1e-4, 2e-2);
    pair.expect_recorded(wavy_vector(A));
  }
}

// As with a DM that gives each level its null space. The coarse solver then removes the huge term of its own result.
TEST(Preconditioners, ACoarseSolverThatRemovesTheNullSpace) {
  const auto A = Grid{12, 0, 0, true}.matrix(MATAIJ);
  Own<MatNullSpace> space;
  OK(MatNullSpaceCreate(PETSC_COMM_WORLD, PETSC_TRUE, 0, nullptr, space.out()));
  OK(MatSetNullSpace(A, space));
  const auto b = wavy_vector(A);
  OK(MatNullSpaceRemove(space, b));
  const auto coarse = Grid{12, 0, 0, true}.matrix(MATAIJ), identity = Grid{12}.matrix(MATAIJ);
  OK(MatScale(coarse, 1.5));
  OK(MatSetNullSpace(coarse, space));
  OK(MatZeroEntries(identity));
  OK(MatShift(identity, 1));
  SolverPair pair(A,
                  "-pc_type mg -pc_mg_levels 2 -mg_levels_ksp_type richardson -mg_levels_pc_type jacobi "
                  "-mg_levels_ksp_richardson_scale 0.7");
  pair.configure([&](KSP ksp) {
    KSP coarse_solver = nullptr;
    PetscCall(PCMGSetInterpolation(pc_of(ksp), 1, identity));
    PetscCall(PCMGGetCoarseSolve(pc_of(ksp), &coarse_solver));
    return KSPSetOperators(coarse_solver, coarse, coarse);
  });
  pair.tolerance = by_precision(1e-6, 2e-2);
  pair.expect_recorded(b);
}

TEST(Preconditioners, AnIllConditionedCoarseProblemIsNotSingular) {
  const auto A = Grid{12, 0, 0.002, true}.matrix();
  SolverPair pair(A, "-ksp_type cg -ksp_rtol 1e-3 -pc_type gamg");
  pair.tolerance = by_precision(1e-6, 2e-2);
  pair.expect_recorded(wavy_vector(A));
}

TEST(Preconditioners, GeometricMultigridWithSeveralUnknowns) {
  Own<DM> dm;
  Own<Mat> A;
  DMDALocalInfo grid;
  OK(DMDACreate1d(PETSC_COMM_WORLD, DM_BOUNDARY_NONE, 65, 2, 1, nullptr, dm.out()));
  OK(DMSetUp(dm));
  OK(DMCreateMatrix(dm, A.out()));
  OK(DMDAGetLocalInfo(dm, &grid));
  for (PetscInt row = 2 * grid.xs; row < 2 * (grid.xs + grid.xm); ++row) {
    const PetscInt columns[] = {row - 2, row, row ^ 1, row + 2 < 130 ? row + 2 : -1};
    const PetscScalar values[] = {-1, 2.2, -0.1, -1};
    OK(MatSetValues(A, 1, &row, 4, columns, values, INSERT_VALUES));
  }
  assemble(A);
  SolverPair pair(A, "-pc_type mg -pc_mg_levels 3 -pc_mg_galerkin -mg_levels_pc_type jacobi");
  pair.configure([&](KSP ksp) {
    OK(KSPSetDM(ksp, dm));
#if PETSC_VERSION_GE(3, 25, 0)
    return KSPSetDMActive(ksp, KSP_DMACTIVE_ALL, PETSC_FALSE);
#else
    return KSPSetDMActive(ksp, PETSC_FALSE);
#endif
  });
  pair.expect_recorded(wavy_vector(A));
}

TEST(Preconditioners, NewValuesKeepTheRecord) {
  for (const char *options : {"-pc_type jacobi", "", "-pc_type gamg -pc_gamg_reuse_interpolation"}) {
    const auto A = Grid{20}.matrix();
    const auto b = wavy_vector(A);
    SolverPair pair(A, options);
    pair.expect_recorded(b);
    OK(MatShift(A, 0.7));
    const auto after_shift = pair.expect_recorded(b);
    pair.configure([](KSP ksp) { return KSPSetReusePreconditioner(ksp, PETSC_TRUE); });
    OK(MatScale(A, 1.1));
    EXPECT_EQ(after_shift.records + pair.expect_recorded(b).records, 0) << options;
  }
}

TEST(Preconditioners, NewInterpolation) {
  const auto A = Grid{20}.matrix();
  SolverPair pair(A, "-pc_type gamg -pc_gamg_reuse_interpolation 0");
  pair.expect_recorded(wavy_vector(A));
  OK(MatShift(A, 0.7));
  pair.expect_recorded(wavy_vector(A));
}

TEST(Preconditioners, OthersAreHostSteps) {
  const auto A = Grid{16}.matrix();
  expect_host_steps(A, "-pc_type sor -pc_sor_diagonal_shift 0.1", "PC sor");
  expect_host_steps(A, "-pc_type gasm", "PC gasm");
  expect_host_steps(A, "-pc_type composite -pc_composite_pcs jacobi,gasm", "PC gasm (sub_1_)");
  expect_host_steps(A, "-pc_type gamg -mg_levels_pc_type sor -mg_levels_pc_sor_diagonal_shift 0.1",
                    "PC sor (mg_levels_");
  expect_host_steps(
      A, "-ksp_type fgmres -pc_type gamg -mg_coarse_ksp_type lgmres -mg_coarse_ksp_max_it 5 -mg_coarse_pc_type jacobi",
      "KSP lgmres (mg_coarse_)");
}

// On a matrix this close to diagonal, all orderings give the same first factors.
TEST(Preconditioners, AnOrderingIsReadAndNotInferred) {
  for (const char *factors : {"ilu", "icc"}) {
    const auto A = Grid{}.matrix(MATAIJ);
    OK(MatScale(A, 1e-6));
    OK(MatShift(A, 1));
    SolverPair pair(
        A, std::string("-ksp_type cg -pc_type bjacobi -sub_pc_factor_mat_ordering_type nd -sub_pc_type ") + factors);
    pair.compared_norms = 1;
    pair.expect_agreement(wavy_vector(A));
    OK(MatCopy(Grid{}.matrix(MATAIJ), A, SAME_NONZERO_PATTERN));
    pair.compared_norms = SIZE_MAX;
    EXPECT_EQ(pair.expect_agreement(wavy_vector(A)).solves, 1);
  }
}

TEST(Preconditioners, PenaltyRowsAreNotSingular) {
  const auto A = Grid{20, 0, 0}.matrix();
  if (world_rank() == 0) {
    for (PetscInt row = 0; row < 20; ++row) OK(MatSetValue(A, row, row, by_precision(1e19, 1e9), INSERT_VALUES));
  }
  assemble(A);
  for (const char *levels : {"", " -pc_gamg_coarse_eq_limit 600"}) {
    SolverPair pair(A, std::string("-ksp_type cg -pc_type gamg") + levels);
    pair.share_preconditioner();
    pair.expect_recorded(wavy_vector(A));
  }
}

TEST(Preconditioners, ACoarseMatrixThatIsFactoredInPlace) {
  const auto A = Grid{20}.matrix(MATAIJ);
  const char *options = "-ksp_type cg -pc_type gamg -mg_coarse_sub_pc_factor_in_place";
  EXPECT_EQ(SolverPair(A, options).expect_agreement(wavy_vector(A)).solves, 1);
}

TEST(Preconditioners, ShellThatOptsIn) {
  if (on_gpu() && !PetscDefined(HAVE_CUDA)) GTEST_SKIP();
  const auto A = Grid{}.matrix(has_gpu() && PetscDefined(HAVE_CUDA) ? "aijcusparse" : MATAIJ);
  const auto weights = wavy_vector(A, 2);
  OK(VecShift(weights, 2));
  SolverPair pair(A, "-pc_type shell");
  pair.configure([&](KSP ksp) {
    PC pc = pc_of(ksp);
    OK(PCShellSetContext(pc, weights));
    OK(PCShellSetApply(pc, [](PC self, Vec x, Vec y) {
      Vec scaling = nullptr;
      OK(PCShellGetContext(self, &scaling));
      return VecPointwiseMult(y, x, scaling);
    }));
    return ksp == pair.ours ? PCShellGraphEnable(pc) : PETSC_SUCCESS;
  });
  pair.expect_recorded(wavy_vector(A));
  OK(VecShift(weights, 1));
  EXPECT_EQ(pair.expect_recorded(wavy_vector(A)).records, 0);
}

}  // namespace
