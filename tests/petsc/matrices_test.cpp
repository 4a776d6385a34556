// Matrices that store no rows of their own.
#include "support.hpp"

namespace {

// As it is, transposed, scaled and shifted, and after `change`.
void expect_recorded(Mat A, const std::function<PetscErrorCode()> &change) {
  SolverPair pair(A, "-pc_type none -ksp_max_it 8");
  const auto b = wavy_vector(A), left = wavy_vector(A, 2), right = wavy_vector(A, 3);
  const auto expect_both_ways = [&] {
    for (const bool transposed : {true, false}) {
      pair.transposed = transposed;
      pair.expect_recorded(b);
    }
  };
  expect_both_ways();
  OK(VecShift(left, 3));
  OK(VecShift(right, 4));
  OK(MatScale(A, 1.5));
  OK(MatShift(A, 0.25));
  expect_both_ways();
  OK(change());
  EXPECT_EQ(pair.expect_recorded(b).records, 0);
  PetscBool can_scale = PETSC_FALSE;
  OK(MatHasOperation(A, MATOP_DIAGONAL_SCALE, &can_scale));
  if (can_scale) OK(MatDiagonalScale(A, left, right));
  expect_both_ways();
}

TEST(Matrices, TransposesAndNormalEquations) {
  std::vector<PetscErrorCode (*)(Mat, Mat *)> creators{MatCreateTranspose, MatCreateNormal};
  if (!PetscDefined(USE_COMPLEX))
    creators.insert(creators.end(), {MatCreateHermitianTranspose, MatCreateNormalHermitian});
  for (const auto create : creators) {
    const auto inner = Grid{8, 0.3}.matrix(MATAIJ);
    Own<Mat> A;
    OK(create(inner, A.out()));
    expect_recorded(A, [&] { return MatShift(inner, 1); });
  }
}

TEST(Matrices, Composites) {
  for (const MatCompositeType kind : {MAT_COMPOSITE_ADDITIVE, MAT_COMPOSITE_MULTIPLICATIVE}) {
    for (const bool has_weights : {false, true}) {
      const auto first = Grid{8, 0.3}.matrix(MATAIJ), second = Grid{8, -0.6, 2}.matrix(MATAIJ);
      const Mat parts[] = {first, second};
      const PetscScalar weights[] = {2, 0.3};
      Own<Mat> A;
      OK(MatCreateComposite(PETSC_COMM_WORLD, 2, parts, A.out()));
      OK(MatCompositeSetType(A, kind));
      if (has_weights) OK(MatCompositeSetScalings(A, weights));
      expect_recorded(A, [&] { return MatShift(second, 1); });
    }
  }
}

TEST(Matrices, AVirtualSubmatrixWithRowsOfOtherRanks) {
  const auto whole = Grid{12, 0.3}.matrix(MATAIJ);
  const PetscInt count = 60 / world_size();
  Own<IS> indices;
  Own<Mat> A;
  OK(ISCreateStride(PETSC_COMM_WORLD, count, 140 - count * world_rank(), -1, indices.out()));
  OK(MatCreateSubMatrixVirtual(whole, indices, indices, A.out()));
  expect_recorded(A, [&] { return MatShift(whole, 1); });
}

TEST(Matrices, Diagonals) {
  const auto entries = wavy_vector(Grid{8}.matrix(MATAIJ));
  OK(VecShift(entries, 2));
  Own<Mat> A;
  OK(MatCreateDiagonal(entries, A.out()));
  expect_recorded(A, [&] { return MatShift(A, 1); });
  // On its own, a constant one is solved in the first iteration.
  const auto sparse = Grid{8, 0.3}.matrix(MATAIJ);
  Own<Mat> constant;
  PetscInt rows = 0;
  OK(MatGetLocalSize(sparse, &rows, nullptr));
  OK(MatCreateConstantDiagonal(PETSC_COMM_WORLD, rows, rows, 64, 64, 3, constant.out()));
  const Mat parts[] = {constant, sparse};
  OK(MatCreateComposite(PETSC_COMM_WORLD, 2, parts, A.out()));
  expect_recorded(A, [&] { return MatScale(constant, 2); });
}

TEST(Matrices, ASumOfSubdomains) {
  constexpr PetscInt edge = 6, size = edge * edge, shared = 7;
  Grid subdomain{edge, 0.2};
  subdomain.comm = MPI_COMM_SELF;
  const auto local = subdomain.matrix(MATAIJ);
  const PetscInt total = (size - shared) * world_size() + shared;
  std::vector<PetscInt> indices(size);
  for (PetscInt k = 0; k < size; ++k) indices[k] = total - 1 - (size - shared) * world_rank() - k;
  Own<ISLocalToGlobalMapping> mapping;
  Own<Mat> A;
  OK(ISLocalToGlobalMappingCreate(MPI_COMM_WORLD, 1, size, indices.data(), PETSC_COPY_VALUES, mapping.out()));
  OK(MatCreateIS(MPI_COMM_WORLD, 1, PETSC_DECIDE, PETSC_DECIDE, total, total, mapping, mapping, A.out()));
  OK(MatISSetLocalMat(A, local));
  assemble(A);
  SolverPair pair(A, "-pc_type none -ksp_max_it 8");
  for (const bool transposed : {true, false}) {
    pair.transposed = transposed;
    pair.expect_recorded(wavy_vector(A));
  }
  OK(MatShift(local, 1));
  EXPECT_EQ(pair.expect_recorded(wavy_vector(A)).records, 0);
}

TEST(Matrices, KroneckerProducts) {
  const auto blocks = Grid{6, 0.2}.matrix(MATAIJ);
  const PetscScalar on_diagonal[] = {3, 1, -0.5, 2}, factor[] = {1, 0.25, 0.5, 2};
  Own<Mat> A;
  OK(MatCreateKAIJ(blocks, 2, 2, on_diagonal, factor, A.out()));
  SolverPair pair(A, "-pc_type none -ksp_max_it 8");
  pair.expect_recorded(wavy_vector(A));
  OK(MatScale(blocks, 2));
  EXPECT_EQ(pair.expect_recorded(wavy_vector(A)).records, 0);
}

}  // namespace
