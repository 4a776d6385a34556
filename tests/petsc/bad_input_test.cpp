// Each gets stock's reason or an error that names the cause, leaves the caller's data alone, and spoils no later solve.
#include <limits>

#include "shell.hpp"

namespace {

constexpr PetscReal not_finite[] = {std::numeric_limits<PetscReal>::quiet_NaN(),
                                    std::numeric_limits<PetscReal>::infinity()};

// On the first rank only.
void set_first_entry(Mat A, PetscScalar value) {
  if (world_rank() == 0) OK(MatSetValue(A, 0, 0, value, INSERT_VALUES));
  assemble(A);
}

void set_first_entry(Vec v, PetscScalar value) {
  if (world_rank() == 0) OK(VecSetValue(v, 0, value, INSERT_VALUES));
  OK(VecAssemblyBegin(v));
  OK(VecAssemblyEnd(v));
}

std::string error_of_solve(KSP ksp, Vec b, Vec x) {
  const ScopedOptions asked("-ksp_shellgraph");
  const auto before = copy_of(b);
  const auto guess = copy_of(x);
  OK(KSPSetInitialGuessNonzero(ksp, PETSC_TRUE));
  std::string error = error_of([&] { return KSPSolve(ksp, b, guess); });
  OK(KSPSetInitialGuessNonzero(ksp, PETSC_FALSE));
  EXPECT_EQ(distance(b, before), 0);
  OK(VecCopy(before, b));  // It must not be left locked.
  EXPECT_EQ(distance(guess, x), 0);
  return error;
}

TEST(BadInput, NanOrInfInTheMatrix) {
  for (const char *method : {"cg", "gmres", "fgmres", "bcgs", "minres"}) {
    for (const char *preconditioner : {"none", "jacobi", "bjacobi"}) {
      for (const PetscReal value : not_finite) {
        const auto A = Grid{6, 0, 3}.matrix();
        const auto b = wavy_vector(A);
        SolverPair pair(A, std::string("-ksp_type ") + method + " -pc_type " + preconditioner);
        // At the first solve, when the preconditioner is verified, and at a later one.
        for (int round = 0; round < 2; ++round) {
          set_first_entry(A, value);
          pair.expect_agreement(b);
          EXPECT_LT(pair.last.reason, 0);
          EXPECT_EQ(distance(b, wavy_vector(A)), 0);
          set_first_entry(A, 9);
          pair.configure([](KSP ksp) { return PCSetFailedReason(pc_of(ksp), PC_NOERROR); });
          pair.expect_recorded(b);
        }
      }
    }
  }
}

TEST(BadInput, NanOrInfFromACallback) {
  for (const PetscReal value : not_finite) {
    const DiagonalShell shell;
    const auto b = wavy_vector(shell.ours, 2);
    SolverPair pair(shell.ours, "-pc_type none");
    for (int round = 0; round < 2; ++round) {
      set_first_entry(shell.weights, value);
      EXPECT_EQ(pair.expect_agreement(b).solves, 1);
      EXPECT_EQ(pair.last.reason, KSP_DIVERGED_NANORINF);
      set_first_entry(shell.weights, 4);
      PetscDefined(HAVE_CUDA) || !on_gpu() ? pair.expect_recorded(b) : pair.expect_agreement(b);
    }
  }
}

TEST(BadInput, AMissingDiagonal) {
  const auto A = Grid{6, 0, 3}.matrix(MATAIJ);
  const auto b = wavy_vector(A);
  const PetscInt first = 0;
  OK(MatZeroRows(A, world_rank() == 0 ? 1 : 0, &first, 0, nullptr, nullptr));
  OK(MatSetOption(A, MAT_NEW_NONZERO_ALLOCATION_ERR, PETSC_FALSE));
  if (world_rank() == 0) OK(MatSetValue(A, 0, 1, 2, INSERT_VALUES));
  assemble(A);
  SolverPair(A, "-pc_type jacobi -ksp_max_it 10").expect_recorded(b);
  if (world_size() > 1) return;  // PETSc's ILU raises its error on one rank.
  SolverPair pair(A, "-pc_type ilu");
  EXPECT_HAS(error_of_solve(pair.ours, b, b), "missing diagonal");
  set_first_entry(A, 9);
  pair.expect_recorded(b);
}

TEST(BadInput, MismatchedSizes) {
  const auto A = Grid{}.matrix();
  const auto b = wavy_vector(A);
  const auto small = wavy_vector(Grid{5}.matrix());
  SolverPair pair(A, "-ksp_type cg -pc_type jacobi");
  pair.expect_recorded(b);
  EXPECT_HAS(error_of_solve(pair.ours, small, b), "sizes");
  EXPECT_HAS(error_of_solve(pair.ours, b, small), "sizes");
  pair.expect_recorded(b);
}

TEST(BadInput, AnUnassembledMatrix) {
  const auto A = Grid{}.matrix();
  const auto b = wavy_vector(A);
  SolverPair pair(A, "-pc_type none");
  pair.expect_recorded(b);
  // PETSc marks only the rank that sets a value.
  PetscInt row = 0;
  OK(MatGetOwnershipRange(A, &row, nullptr));
  OK(MatSetValue(A, row, row, 9, INSERT_VALUES));
  EXPECT_HAS(error_of_solve(pair.ours, b, b), "not assembled");
  set_first_entry(A, 9);
  if (world_rank() == 0) OK(MatSetValue(A, 0, 0, 10, INSERT_VALUES));
  EXPECT_HAS(error_of_solve(pair.ours, b, b), world_rank() == 0 ? "not assembled" : "Another rank failed");
  set_first_entry(A, 11);
  pair.expect_recorded(b);
}

TEST(BadInput, AShellWithNoMultiply) {
  Own<Mat> A;
  OK(MatCreateShellGraph(PETSC_COMM_WORLD, 5, 5, PETSC_DETERMINE, PETSC_DETERMINE, nullptr, A.out()));
  const auto b = wavy_vector(A);
  SolverPair pair(A, "-pc_type none -ksp_type richardson");
  EXPECT_HAS(error_of_solve(pair.ours, b, b), "no multiply");
  OK(set_multiply(A, [](Mat, Vec x, Vec y) { return VecCopy(x, y); }));
  EXPECT_EQ(pair.expect_agreement(b).solves, 1);
}

TEST(BadInput, MisspeltOptions) {
  const auto A = Grid{}.matrix();
  const auto b = wavy_vector(A);
  SolverPair pair(A, "");
  const char *const cases[][2] = {{"-shellgraph_timeout -1", "-shellgraph_timeout"},
                                  {"-shellgraph_memory_limit lots", "lots"},
                                  {"-shellgraph_strict maybe", "maybe"}};
  for (const auto &[option, cause] : cases) {
    const ScopedOptions misspelt(option);
    EXPECT_HAS(error_of_solve(pair.ours, b, b), cause);
  }
  pair.expect_recorded(b);
}

// The count is refused before any entry is read, so the test only pretends to have that many.
TEST(BadInput, NonzerosPastTheKernelsIndices) {
  PetscInt starts[] = {0, 1};
  PetscInt column = 0;
  PetscScalar value = 2;
  Own<Mat> A;
  OK(MatCreateSeqAIJWithArrays(PETSC_COMM_SELF, 1, 1, starts, &column, &value, A.out()));
  const auto b = wavy_vector(A);
  SolverPair pair(A, "-pc_type none");
  starts[1] = static_cast<PetscInt>(sizeof(PetscInt) == 4 ? INT32_MAX - 100 : (PetscInt64{1} << 32) + 1);
  EXPECT_HAS(error_of_solve(pair.ours, b, b), "32-bit indices");
  starts[1] = 1;
  pair.expect_recorded(b);
}

TEST(BadInput, ALocalSizePastTheKernelsIndices) {
  const PetscInt64 past_range = sizeof(PetscInt) == 4 ? INT32_MAX - 100 : (PetscInt64{1} << 32) + 5;
  const auto rows = static_cast<PetscInt>(world_rank() == 0 ? past_range : 1);
  const TestShell shell(rows, rows, [](ShellGraphStream, Vec x, Vec y) { return VecCopy(x, y); });
  Own<Mat> D;
  EXPECT_HAS(error_of([&] { return MatShellGraphSetUp(shell.ours); }), "32-bit indices");
  EXPECT_HAS(error_of([&] { return MatShellGraphComputeOperator(shell.ours, MATAIJ, D.out()); }), "32-bit indices");
}

}  // namespace
