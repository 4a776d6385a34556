// What `-mat_type shellgraph` does to each kind of matrix.
#include <petscdmda.h>
#include <petscdmplex.h>

#include "support.hpp"

namespace {

std::string type_of(Mat A) {
  MatType type = nullptr;
  OK(MatGetType(A, &type));
  return type;
}

PetscErrorCode twice(Mat /*A*/, Vec x, Vec y) { return VecAXPBY(y, 2, 0, x); }

TEST(MatType, NothingChangesUntilItIsAskedFor) { EXPECT_EQ(recorded_solves(Grid{}.matrix()), 0); }

TEST(MatType, AnAssembledMatrixKeepsItsTypeAndEntries) {
  const auto expected = Grid{}.matrix(MATAIJ);
  const ScopedOptions option("-mat_type shellgraph");
  const auto A = Grid{}.matrix(nullptr);
  OK(MatSetFromOptions(A));
  OK(MatSetFromOptions(expected));
  EXPECT_EQ(type_of(A), type_of(expected));
  EXPECT_EQ(distance(A, expected), 0);
  Own<Mat> product;
  OK(MatMatMult(A, A, MAT_INITIAL_MATRIX, PETSC_DETERMINE, product.out()));
  for (Mat matrix : {Mat(A), Mat(expected), Mat(product)}) EXPECT_EQ(recorded_solves(matrix), 1);
  EXPECT_HAS(text_of([&](PetscViewer viewer) {
               OK(PetscViewerPushFormat(viewer, PETSC_VIEWER_ASCII_INFO));
               OK(MatView(A, viewer));
               return PetscViewerPopFormat(viewer);
             }),
             "shellgraph: mirrored");
}

TEST(MatType, CudaVectorsGetAijcusparse) {
  const ScopedOptions option("-mat_type shellgraph -vec_type cuda");
  EXPECT_HAS(type_of(Grid{}.matrix(nullptr)), has_gpu() && PetscDefined(HAVE_CUDA) ? "aijcusparse" : "aij");
}

Own<Vec> host_copy_of(Vec v) {
  Own<Vec> copy;
  PetscInt size = 0;
  OK(VecGetLocalSize(v, &size));
  OK(VecCreateMPI(PETSC_COMM_WORLD, size, PETSC_DETERMINE, copy.out()));
  OK(VecCopy(v, copy));
  return copy;
}

TEST(MatType, HostVectorsDespiteTheVecTypeOption) {
  const auto plain = Grid{}.matrix(MATAIJ);
  const auto b = wavy_vector(plain);
  const auto product = copy_of(b);
  const auto solution = copy_of(b);
  OK(MatMult(plain, b, product));
  OK(KSPSolve(SolverPair(plain, "").stock, b, solution));
  const ScopedOptions option("-mat_type shellgraph -vec_type cuda");
  const auto y = host_copy_of(b);
  Own<Mat> copy;
  OK(MatDuplicate(Grid{}.matrix(nullptr), MAT_COPY_VALUES, copy.out()));
  for (Mat A : {Mat(copy), Mat(copy)}) {
    OK(MatMult(A, b, y));
    EXPECT_LT(distance(y, product), rounding);
  }
  for (const bool is_set_up_first : {false, true}) {
    for (const char *who : {"-ksp_shellgraph", "-ksp_shellgraph 0"}) {
      const SolverPair pair(Grid{}.matrix(nullptr), who);
      if (is_set_up_first) OK(KSPSetUp(pair.ours));
      OK(KSPSolve(pair.ours, b, y));
      EXPECT_LT(distance(y, solution), pair.tolerance) << who << is_set_up_first;
    }
  }
}

TEST(MatType, ADmThatDoesNotReadTheVecTypeOption) {
  const ScopedOptions option("-mat_type shellgraph -vec_type cuda");
  Own<DM> dm;
  Own<PetscSection> section;
  Own<Mat> A;
  Own<Vec> ones;
  const PetscInt components = 1;
  const PetscInt unknowns[] = {1, 0, 0};
  const PetscInt faces[] = {3, 3};
  OK(DMPlexCreateBoxMesh(PETSC_COMM_SELF, 2, PETSC_FALSE, faces, nullptr, nullptr, nullptr, PETSC_TRUE, 0, PETSC_TRUE,
                         dm.out()));
  OK(DMSetNumFields(dm, 1));
  OK(DMPlexCreateSection(dm, nullptr, &components, unknowns, 0, nullptr, nullptr, nullptr, nullptr, section.out()));
  OK(DMSetLocalSection(dm, section));
  OK(DMCreateMatrix(dm, A.out()));
  OK(MatShift(A, 2));
  OK(DMCreateGlobalVector(dm, ones.out()));
  OK(VecSet(ones, 1));
  const auto y = copy_of(ones);
  PetscScalar sum = 0;
  OK(MatMult(A, ones, y));
  OK(VecDot(y, ones, &sum));
  EXPECT_EQ(sum, PetscScalar(32));
}

TEST(MatType, APrefixedOptionAsksForOneMatrix) {
  const auto A = Grid{}.matrix();
  OK(MatSetOptionsPrefix(A, "mine_"));
  const ScopedOptions option("-mine_mat_type shellgraph");
  OK(MatSetFromOptions(A));
  EXPECT_EQ(recorded_solves(A), 1);
  EXPECT_EQ(recorded_solves(Grid{}.matrix()), 0);
  const ScopedOptions taken_back("-mine_mat_type aij");
  EXPECT_EQ(recorded_solves(A), 0);
}

TEST(MatType, SetTypeAndEnable) {
  EXPECT_EQ(recorded_solves(Grid{}.matrix(MATSHELLGRAPH)), 1);
  const auto A = Grid{}.matrix();
  OK(MatShellGraphEnable(A));
  EXPECT_EQ(recorded_solves(A), 1);
}

TEST(MatType, FromADm) {
  const ScopedOptions option("-dm_mat_type shellgraph");
  Own<DM> dm;
  Own<Mat> A;
  OK(DMDACreate1d(PETSC_COMM_WORLD, DM_BOUNDARY_NONE, 20, 1, 1, nullptr, dm.out()));
  OK(DMSetFromOptions(dm));
  OK(DMSetUp(dm));
  OK(DMCreateMatrix(dm, A.out()));
  OK(MatShift(A, 2));
  EXPECT_HAS(type_of(A), "aij");
  EXPECT_EQ(recorded_solves(A), 1);
}

TEST(MatType, EveryWayToACapturedShell) {
  static int context = 0;
  const auto plain = [](Mat *A) {
    OK(MatCreateShell(PETSC_COMM_WORLD, 5, 5, PETSC_DETERMINE, PETSC_DETERMINE, &context, A));
    OK(set_multiply(*A, twice));
  };
  const auto fresh = [](Mat *A, bool by_option) {
    const ScopedOptions option(by_option ? "-mat_type shellgraph" : "");
    OK(MatCreate(PETSC_COMM_WORLD, A));
    OK(MatSetSizes(*A, 5, 5, PETSC_DETERMINE, PETSC_DETERMINE));
    OK(by_option ? MatSetFromOptions(*A) : MatSetType(*A, MATSHELLGRAPH));
    OK(MatShellSetContext(*A, &context));
    OK(set_multiply(*A, twice));
  };
  std::vector<Own<Mat>> shells(6);
  plain(shells[0].out());
  OK(MatShellGraphEnable(shells[0]));
  plain(shells[1].out());
  OK(MatSetType(shells[1], MATSHELLGRAPH));
  plain(shells[2].out());
  {
    const ScopedOptions option("-mat_type shellgraph");
    for (int k = 0; k < 2; ++k) OK(MatSetFromOptions(shells[2]));
  }
  fresh(shells[3].out(), true);
  fresh(shells[4].out(), false);
  OK(MatDuplicate(shells[0], MAT_COPY_VALUES, shells[5].out()));
  shells[0] = {};
  shells.erase(shells.begin());
  for (const auto &A : shells) {
    int *kept = nullptr;
    OK(MatShellGetContext(A, &kept));
    EXPECT_EQ(kept, &context);
    EXPECT_EQ(type_of(A), MATSHELLGRAPH);
    const Counted counted;
    EXPECT_EQ(recorded_solves(A), 1);
    EXPECT_EQ(counted.since().host_steps > 0, on_gpu() && !PetscDefined(HAVE_CUDA));
  }
}

TEST(MatType, APlainShellIsAHostStepUnlessAllAreCaptured) {
  const ScopedOptions option("-mat_type shellgraph");
  Own<Mat> A;
  OK(MatCreateShell(PETSC_COMM_WORLD, 5, 5, PETSC_DETERMINE, PETSC_DETERMINE, nullptr, A.out()));
  OK(set_multiply(A, twice));
  const Counted plain;
  EXPECT_EQ(recorded_solves(A), 1);
  EXPECT_GT(plain.since().host_steps, 0);
  EXPECT_EQ(type_of(A), MATSHELL);
  const ScopedOptions all("-shellgraph_capture_shells");
  const Counted captured;
  EXPECT_EQ(recorded_solves(A), 1);
  EXPECT_EQ(captured.since().host_steps > 0, on_gpu() && !PetscDefined(HAVE_CUDA));
}

TEST(MatType, MisuseIsNamed) {
  Own<Mat> A;
  Own<Mat> D;
  ShellGraphStream stream = nullptr;
  OK(MatCreateShellGraph(PETSC_COMM_WORLD, 5, 5, PETSC_DETERMINE, PETSC_DETERMINE, nullptr, A.out()));
  EXPECT_HAS(error_of([&] { return MatShellGraphComputeOperator(A, nullptr, D.out()); }), "no multiply");
  EXPECT_HAS(error_of([&] { return MatShellGraphComputeOperator(nullptr, nullptr, D.out()); }), "argument A");
  EXPECT_HAS(error_of([&] { return MatShellGraphGetStream(Grid{}.matrix(), &stream); }), "not a captured shell");
  EXPECT_HAS(error_of([&] { return MatShellGraphUpdateOperator(A, Grid{}.matrix()); }), "sizes");
}

}  // namespace
