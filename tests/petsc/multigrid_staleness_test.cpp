// Changes inside a multigrid hierarchy that leave every object's state alone.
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

TEST(Preconditioners, SilentChangesOnCoarserLevelsAreSeen) {
  const auto A = Grid{30, 0, 0}.matrix();
  const auto b = wavy_vector(A);
  // One preconditioner for both, since GAMG's set-up does not repeat exactly on a GPU.
  SolverPair pair(A, "-pc_type gamg -pc_gamg_coarse_eq_limit 10 -mg_coarse_pc_type sor -ksp_max_it 1");
  pair.tolerance = by_precision(1e-6, 2e-5);
  PC pc = nullptr;
  OK(KSPGetPC(pair.stock, &pc));
  OK(KSPSetPC(pair.ours, pc));
  pair.expect_recorded(b);
  PetscInt levels = 0;
  OK(PCMGGetLevels(pc, &levels));
  ASSERT_GE(levels, 3);
  for (const PetscInt level : {levels - 1, levels - 2, PetscInt{0}}) {
    Mat changed = nullptr;
    KSP smoother = nullptr;
    OK(PCMGGetSmoother(pc, level, &smoother));
    OK(level == levels - 1 ? PCMGGetInterpolation(pc, level, &changed) : KSPGetOperators(smoother, &changed, nullptr));
    // On a GPU, stock would go on using the transpose of the old values.
    OK(MatSetOption(changed, MAT_FORM_EXPLICIT_TRANSPOSE, PETSC_FALSE));
    const auto before = copy_of(pair.last.x);
    scale_silently(changed, 0.8);
    EXPECT_EQ(pair.expect_recorded(b).records, 0);
    EXPECT_GT(distance(pair.last.x, before), 10 * pair.tolerance) << level;
  }
}

}  // namespace
