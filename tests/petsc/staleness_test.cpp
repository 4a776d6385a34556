// Changes between solves that leave every object's state alone, and new objects in old ones' places.
#include <petsc/private/matimpl.h>

#include <set>

#include "support.hpp"

namespace {

void scale_silently(Mat A, PetscReal factor) {
  Mat block = A;
  PetscBool is_parallel = PETSC_FALSE;
  OK(PetscObjectBaseTypeCompare(reinterpret_cast<PetscObject>(A), MATMPIAIJ, &is_parallel));
  if (is_parallel) OK(MatMPIAIJGetSeqAIJ(A, &block, nullptr, nullptr));
  MatInfo info{};
  PetscScalar *values = nullptr;
  const PetscScalar *current = nullptr;
  OK(MatGetInfo(block, MAT_LOCAL, &info));
  OK(MatSeqAIJGetArrayRead(block, &current));
  OK(MatSeqAIJRestoreArrayRead(block, &current));
  OK(MatSeqAIJGetArrayWrite(block, &values));
  for (int k = 0; k < static_cast<int>(info.nz_used); ++k) values[k] *= factor;
  OK(MatSeqAIJRestoreArrayWrite(block, &values));
}

KSP level_of(PC pc, PetscInt level) {
  KSP ksp = nullptr;
  OK(PCMGGetSmoother(pc, level, &ksp));
  return ksp;
}

TEST(Staleness, SilentChangesOnCoarserLevels) {
  const auto A = Grid{30, 0, 0}.matrix();
  const auto b = wavy_vector(A);
  SolverPair pair(A, "-pc_type gamg -pc_gamg_coarse_eq_limit 10 -mg_coarse_pc_type sor -ksp_max_it 1");
  pair.tolerance = by_precision(1e-6, 2e-5);
  PC pc = pair.share_preconditioner();
  pair.expect_recorded(b);
  PetscInt levels = 0;
  OK(PCMGGetLevels(pc, &levels));
  ASSERT_GE(levels, 3);
  for (const PetscInt level : {levels - 1, levels - 2, PetscInt{0}}) {
    Mat changed = nullptr;
    OK(level == levels - 1 ? PCMGGetInterpolation(pc, level, &changed)
                           : KSPGetOperators(level_of(pc, level), &changed, nullptr));
    // On a GPU, stock would go on using the transpose of the old values.
    OK(MatSetOption(changed, MAT_FORM_EXPLICIT_TRANSPOSE, PETSC_FALSE));
    const auto before = copy_of(pair.last.x);
    scale_silently(changed, 0.8);
    EXPECT_EQ(pair.expect_recorded(b).records, 0);
    EXPECT_GT(distance(pair.last.x, before), 10 * pair.tolerance) << level;
  }
}

TEST(Staleness, SilentChangesToTheMatrix) {
  const auto A = Grid{}.matrix();
  const auto other = Grid{12, 0, 3}.matrix();
  const auto b = wavy_vector(A);
  SolverPair pair(A, "-ksp_type cg -pc_type none");
  OK(MatSetOption(A, MAT_NEW_NONZERO_LOCATIONS, PETSC_FALSE));
  OK(MatStoreValues(A));
  pair.expect_recorded(b);
  OK(MatAXPY(A, 1, other, SAME_NONZERO_PATTERN));
  EXPECT_EQ(pair.expect_recorded(b).records, 0);
  scale_silently(A, 2);
  EXPECT_EQ(pair.expect_recorded(b).records, 0);
  OK(MatRetrieveValues(A));
  EXPECT_EQ(pair.expect_recorded(b).records, 0);
}

TEST(Staleness, ColumnsThatTheApplicationRewritesInPlace) {
  constexpr PetscInt size = 20;
  std::vector<PetscInt> starts(size + 1);
  std::vector<PetscInt> columns(2 * size);
  std::vector<PetscScalar> values(2 * size, 2);
  const auto couple_to = [&](PetscInt distance) {
    for (PetscInt row = 0; row < size; ++row) {
      starts[row + 1] = 2 * row + 2;
      columns[2 * row] = std::min(row, (row + distance) % size);
      columns[2 * row + 1] = std::max(row, (row + distance) % size);
    }
  };
  couple_to(1);
  Own<Mat> A;
  OK(MatCreateSeqAIJWithArrays(PETSC_COMM_SELF, size, size, starts.data(), columns.data(), values.data(), A.out()));
  SolverPair pair(A, "-pc_type none -ksp_max_it 4");
  pair.expect_recorded(wavy_vector(A));
  couple_to(3);
  pair.expect_recorded(wavy_vector(A));
  couple_to(7);
  assemble(A);
  pair.expect_recorded(wavy_vector(A));
}

TEST(Staleness, AnInnerSolveLeavesTheOuterOnesMatrixAlone) {
  const auto A = Grid{}.matrix();
  SolverPair pair(A, "-ksp_type fgmres -pc_type shell");
  const SolverPair inner(A, "-pc_type jacobi");
  pair.configure([&](KSP ksp) {
    OK(PCShellSetContext(pc_of(ksp), inner.ours));
    return PCShellSetApply(pc_of(ksp), [](PC pc, Vec r, Vec z) {
      KSP shifted = nullptr;
      Mat matrix = nullptr;
      OK(PCShellGetContext(pc, &shifted));
      OK(KSPGetOperators(shifted, &matrix, nullptr));
      OK(MatShift(matrix, 0.5));
      OK(KSPSolve(shifted, r, z));
      return MatShift(matrix, -0.5);
    });
  });
  pair.tolerance = by_precision(1e-5, 2e-2);
  EXPECT_GT(pair.expect_agreement(wavy_vector(A)).solves, 2);
}

TEST(Staleness, AMultiplyThatIsReplaced) {
  const auto A = Grid{}.matrix();
  const auto other = Grid{12, 0, 3}.matrix();
  const auto b = wavy_vector(A);
  SolverPair pair(A, "-ksp_type cg -pc_type jacobi");
  pair.expect_recorded(b);
  static Mat in_its_place = nullptr;
  in_its_place = other;
  const auto multiply = +[](Mat, Vec x, Vec y) { return MatMult(in_its_place, x, y); };
  OK(MatSetOperation(A, MATOP_MULT, reinterpret_cast<AnyOperation>(multiply)));
  EXPECT_GT(pair.expect_agreement(b).host_steps, 0);
  EXPECT_HAS(text_of(ShellGraphView), "its multiply is not PETSc's");
}

KSP block_of(PC pc) {
  KSP *blocks = nullptr;
  OK(PCBJacobiGetSubKSP(pc, nullptr, nullptr, &blocks));
  return blocks[0];
}

// After one iteration, the solution shows any change to the preconditioner.
ShellGraphCounters expect_seen(const std::string &options, const std::function<PetscErrorCode(PC)> &change) {
  const auto A = Grid{20, 0, 0}.matrix();
  const auto b = wavy_vector(A);
  SolverPair pair(A, "-ksp_max_it 1 " + options);
  pair.tolerance = by_precision(1e-6, 2e-5);
  PC pc = pair.share_preconditioner();
  pair.expect_recorded(b);
  const auto before = copy_of(pair.last.x);
  OK(change(pc));
  const ShellGraphCounters counts = pair.expect_agreement(b);
  EXPECT_EQ(counts.solves, 1) << options;
  EXPECT_GT(distance(pair.last.x, before), 10 * pair.tolerance) << options;
  return counts;
}

void expect_still_recorded(const std::string &options, const std::function<PetscErrorCode(PC)> &change) {
  EXPECT_EQ(expect_seen(options, change).host_steps, 0) << options;
}

PetscErrorCode use_row_norms(PC pc) { return PCJacobiSetType(pc, PC_JACOBI_ROWL1); }

const std::string gamg = "-pc_type gamg -pc_gamg_coarse_eq_limit 100 ";

TEST(Staleness, JacobisType) {
  expect_still_recorded("-pc_type jacobi", use_row_norms);
  expect_still_recorded("-pc_type bjacobi -sub_pc_type jacobi",
                        [](PC pc) { return use_row_norms(pc_of(block_of(pc))); });
  expect_still_recorded(gamg, [](PC pc) { return use_row_norms(pc_of(level_of(pc, 1))); });
}

TEST(Staleness, TheOrderingAndLevelsOfFactors) {
  expect_seen("-pc_type bjacobi", [](PC pc) { return PCFactorSetLevels(pc_of(block_of(pc)), 1); });
  expect_seen("-pc_type bjacobi", [](PC pc) {
    PC block = pc_of(block_of(pc));
    for (const PetscInt levels : {1, 0}) OK(PCFactorSetLevels(block, levels));  // Makes it start afresh.
    return PCFactorSetMatOrderingType(block, MATORDERINGND);
  });
}

TEST(Staleness, ASmoothersSettings) {
  expect_still_recorded(gamg, [](PC pc) { return KSPChebyshevSetEigenvalues(level_of(pc, 1), 3, 1); });
  expect_still_recorded(gamg, [](PC pc) { return KSPSetTolerances(level_of(pc, 1), 0.1, 0, 1e4, 5); });
  expect_still_recorded(gamg,
                        [](PC pc) { return PCMGSetCycleType(pc, PC_MG_CYCLE_W), PCMGMultiplicativeSetCycles(pc, 2); });
  expect_seen(gamg, [](PC pc) { return KSPSetInitialGuessNonzero(level_of(pc, 1), PETSC_FALSE); });
  expect_seen(gamg, [](PC pc) {
    return KSPSetPostSolve(
        level_of(pc, 1), [](KSP, Vec, Vec x, void *) { return VecScale(x, 0.5); }, nullptr);
  });
}

TEST(Staleness, TheCoarseSolversSettings) {
  expect_still_recorded(gamg + "-mg_coarse_pc_type sor",
                        [](PC pc) { return PCSORSetOmega(pc_of(level_of(pc, 0)), 0.3); });
  expect_still_recorded(gamg, [](PC pc) { return PCSetType(pc_of(block_of(pc_of(level_of(pc, 0)))), PCJACOBI); });
}

// While this lives, the matrices of Grid are all made at the same address, whatever the C library's allocator does.
class OneAddressForMatrices {
 public:
  OneAddressForMatrices() : allocate_before_(std::exchange(PetscTrMalloc, allocate)), free_before_(PetscTrFree) {
    PetscTrFree = release;
    self = this;
  }
  OneAddressForMatrices(const OneAddressForMatrices &) = delete;
  OneAddressForMatrices &operator=(const OneAddressForMatrices &) = delete;
  ~OneAddressForMatrices() {
    PetscTrMalloc = allocate_before_;
    PetscTrFree = free_before_;
    (void)PetscFree(block_);
  }

 private:
  static PetscErrorCode allocate(size_t bytes, PetscBool clears, int line, const char *function, const char *file,
                                 void **result) {
    if (self->is_taken_ || std::string(function) != "MatCreate" || bytes < sizeof(_p_Mat))
      return self->allocate_before_(bytes, clears, line, function, file, result);
    if (!self->block_) PetscCall(self->allocate_before_(bytes, clears, line, function, file, &self->block_));
    self->is_taken_ = true;
    return PetscMemzero(*result = self->block_, bytes);
  }

  static PetscErrorCode release(void *block, int line, const char *function, const char *file) {
    if (!block || block != self->block_) return self->free_before_(block, line, function, file);
    self->is_taken_ = false;
    return PETSC_SUCCESS;
  }

  static inline OneAddressForMatrices *self = nullptr;
  decltype(PetscTrMalloc) allocate_before_;
  decltype(PetscTrFree) free_before_;
  void *block_ = nullptr;
  bool is_taken_ = false;
};

TEST(Staleness, NewObjectsAtOldAddresses) {
  const OneAddressForMatrices recycling;
  SolverPair pair(Grid{}.matrix(), "-ksp_type cg -pc_type bjacobi");
  std::set<Mat> addresses;
  int rounds = 0;
  for (; rounds < 20; ++rounds) {
    pair.configure(KSPReset);
    const auto A = Grid{12, 0, PetscReal(1) + rounds}.matrix();
    addresses.insert(A);
    pair.configure([&](KSP ksp) { return KSPSetOperators(ksp, A, A); });
    pair.expect_recorded(wavy_vector(A));
  }
  EXPECT_LT(static_cast<int>(addresses.size()), rounds);
}

TEST(Staleness, ASolveDropsTheSolutionsCachedNorm) {
  const auto A = Grid{}.matrix();
  const auto b = wavy_vector(A);
  const auto x = copy_of(b);
  SolverPair pair(A, "-ksp_type cg -pc_type jacobi");
  pair.expect_recorded(b);
  PetscReal expected = 0;
  OK(VecNorm(pair.last.x, NORM_2, &expected));
  const ScopedOptions asked("-ksp_shellgraph");
  for (const bool waits : {true, false}) {
    PetscReal norm = 0;
    OK(VecSet(x, 1));
    EXPECT_GT(distance(x, pair.last.x), 0.1);  // Makes a host copy.
    OK(VecNorm(x, NORM_2, &norm));
    OK(waits ? KSPSolve(pair.ours, b, x) : KSPShellGraphSolveAsync(pair.ours, b, x, nullptr));
    OK(KSPShellGraphWait(pair.ours));
    OK(VecNorm(x, NORM_2, &norm));
    EXPECT_NEAR(norm, expected, rounding * expected);
    EXPECT_EQ(distance(x, pair.last.x), 0);
  }
}

}  // namespace
