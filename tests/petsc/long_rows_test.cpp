#include "support.hpp"

namespace {

// A line of points, and one row and column that couple them all.
Own<Mat> bordered(PetscInt size, PetscInt border) {
  Own<Mat> A;
  PetscInt first = 0;
  PetscInt last = 0;
  OK(MatCreate(PETSC_COMM_WORLD, A.out()));
  OK(MatSetSizes(A, PETSC_DECIDE, PETSC_DECIDE, size, size));
  OK(MatSetType(A, matrix_type()));
  OK(MatSetUp(A));
  OK(MatGetOwnershipRange(A, &first, &last));
  for (PetscInt i = first; i < last; ++i) {
    const PetscReal coupling = PetscReal(1 + i % 5) / 1000;
    OK(MatSetValue(A, i, i, 3, ADD_VALUES));
    if (i > 0) OK(MatSetValue(A, i, i - 1, -1, ADD_VALUES));
    OK(MatSetValue(A, i, border, coupling, ADD_VALUES));
    OK(MatSetValue(A, border, i, -coupling, ADD_VALUES));
  }
  assemble(A);
  return A;
}

TEST(Solves, AVeryLongRow) {
  for (const PetscInt border : {0, 5000, 9999}) {
    const auto A = bordered(10'000, border);
    const auto b = wavy_vector(A);
    SolverPair pair(A, "-pc_type jacobi -ksp_max_it 8");
    pair.expect_recorded(b);
    OK(MatShift(A, 1));
    EXPECT_EQ(pair.expect_recorded(b).records, 0);
    pair.transposed = true;
    pair.expect_recorded(b);
  }
}

}  // namespace
