// A coloured assembly whose pattern is too small.
#include "support.hpp"

namespace {

void add_stray_entry(Mat A, PetscReal value) {
  OK(MatSetOption(A, MAT_NEW_NONZERO_ALLOCATION_ERR, PETSC_FALSE));
  if (world_rank() == 0) OK(MatSetValue(A, 3, 40, value, INSERT_VALUES));
  assemble(A);
}

std::string error_of_colouring(Mat A, Mat pattern) {
  Own<Mat> result;
  return error_of([&] { return MatShellGraphComputeOperatorColored(A, pattern, result.out()); });
}

// The Jacobian of F(u) = A u + bend * u * u, by differences.
class DifferenceQuotient {
 public:
  DifferenceQuotient(Mat A, PetscReal bend) : A_(A), bend_(bend), base_(wavy_vector(A)), squares_(copy_of(base_)) {
    PetscInt rows = 0;
    OK(VecGetLocalSize(base_, &rows));
    OK(MatCreateMFFD(PETSC_COMM_WORLD, rows, rows, PETSC_DETERMINE, PETSC_DETERMINE, jacobian.out()));
    OK(MatMFFDSetFunction(jacobian, evaluate, this));
    OK(MatSetFromOptions(jacobian));
    OK(MatMFFDSetBase(jacobian, base_, nullptr));
    assemble(jacobian);
  }

  Own<Mat> jacobian;

 private:
  static PetscErrorCode evaluate(void *context, Vec u, Vec f) {
    const auto &self = *static_cast<DifferenceQuotient *>(context);
    OK(MatMult(self.A_, u, f));
    OK(VecPointwiseMult(self.squares_, u, u));
    return VecAXPY(f, self.bend_, self.squares_);
  }

  Mat A_;
  PetscReal bend_;
  Own<Vec> base_, squares_;
};

TEST(Colouring, AnEntryOutsideThePatternIsAnError) {
  for (const PetscReal stray : {PetscReal{2}, by_precision(1e-7, 2e-2)}) {
    const auto pattern = Grid{8}.matrix(), A = Grid{8}.matrix();
    Own<Mat> result;
    OK(MatShellGraphComputeOperatorColored(A, pattern, result.out()));
    add_stray_entry(A, stray);
    EXPECT_HAS(error_of([&] { return MatShellGraphUpdateOperator(A, result); }), "entries outside the pattern");
    EXPECT_HAS(error_of_colouring(A, pattern), "outside");
    OK(MatShellGraphUpdateOperator(pattern, result));
    EXPECT_LT(distance(result, pattern), rounding);
  }
}

TEST(Colouring, EachRowIsJudgedOnItsOwnScale) {
  const auto pattern = Grid{8}.matrix(), A = Grid{8}.matrix();
  const auto scales = wavy_vector(A);
  constexpr PetscReal tiny = 1e-12;
  OK(VecSet(scales, 1));
  OK(VecSetValue(scales, 3, tiny, INSERT_VALUES));
  OK(VecAssemblyBegin(scales));
  OK(VecAssemblyEnd(scales));
  OK(MatDiagonalScale(A, scales, nullptr));
  EXPECT_EQ(error_of_colouring(A, pattern), "no error");
  add_stray_entry(A, tiny);
  EXPECT_HAS(error_of_colouring(A, pattern), "outside");
}

TEST(Colouring, ADifferenceQuotientIsAllowedItsOwnError) {
  const auto pattern = Grid{40}.matrix(MATAIJ), A = Grid{40}.matrix(MATAIJ);
  for (const PetscReal bend : {0, 1})
    EXPECT_EQ(error_of_colouring(DifferenceQuotient(A, bend).jacobian, pattern), "no error");
  add_stray_entry(A, by_precision(2, 200));  // In single precision, the quotient has only two digits.
  EXPECT_HAS(error_of_colouring(DifferenceQuotient(A, 1).jacobian, pattern), "outside");
}

}  // namespace
