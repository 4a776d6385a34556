// The plugin's options come from wherever PETSc's own do.
#include "support.hpp"

namespace {

class Database {
 public:
  explicit Database(const char *options) {
    OK(PetscOptionsCreate(&options_));
    OK(PetscOptionsInsertString(options_, options));
  }
  Database(const Database &) = delete;
  Database &operator=(const Database &) = delete;
  ~Database() { (void)PetscOptionsDestroy(&options_); }
  operator PetscOptions() const { return options_; }

 private:
  PetscOptions options_ = nullptr;
};

// The options are in the database only for KSPSetFromOptions(), as finite-element frameworks have it.
Own<KSP> solver_set_up_with(Mat A, const std::string &options, const char *prefix = nullptr) {
  const ScopedOptions scoped(options);
  Own<KSP> ksp;
  OK(KSPCreate(PETSC_COMM_WORLD, ksp.out()));
  OK(KSPSetOptionsPrefix(ksp, prefix));
  OK(KSPSetOperators(ksp, A, A));
  OK(KSPSetFromOptions(ksp));
  return ksp;
}

ShellGraphCounters counts_of_solve(KSP ksp, Mat A) {
  const Counted counted;
  OK(KSPSolve(ksp, wavy_vector(A), wavy_vector(A)));
  return counted.since();
}

TEST(Options, ASolverKeepsWhatItFoundAtSetFromOptions) {
  const auto A = Grid{}.matrix();
  const auto asked = solver_set_up_with(A, "-heat_ksp_shellgraph", "heat_");
  EXPECT_EQ(counts_of_solve(asked, A).solves, 1);
  OK(KSPSetType(asked, KSPCG));
  EXPECT_EQ(counts_of_solve(asked, A).solves, 1);
  const ScopedOptions found_later("-heat_ksp_shellgraph 0");
  EXPECT_EQ(counts_of_solve(asked, A).solves, 0);
}

TEST(Options, OptingOutIsKeptToo) {
  const auto A = Grid{}.matrix();
  const auto declined = solver_set_up_with(A, "-heat_ksp_shellgraph 0", "heat_");
  const ScopedOptions all("-mat_type shellgraph");
  EXPECT_EQ(counts_of_solve(declined, A).solves, 0);
  EXPECT_EQ(recorded_solves(A), 1);
}

TEST(Options, TheGlobalOptionsAreKeptToo) {
  const auto A = Grid{}.matrix();
  const auto prefixed = solver_set_up_with(A, "-heat_ksp_shellgraph -heat_shellgraph_memory_limit 10", "heat_");
  const auto plain = solver_set_up_with(A, "-ksp_shellgraph -shellgraph_memory_limit 10");
  for (KSP ksp : {KSP(prefixed), KSP(plain), KSP(plain)}) EXPECT_EQ(counts_of_solve(ksp, A).stock_solves, 1);
}

TEST(Options, AGlobalOptionThatASolveHasSeenCanBeCleared) {
  const auto A = Grid{}.matrix();
  auto limit = std::make_unique<ScopedOptions>("-shellgraph_memory_limit 10");
  const auto ksp = solver_set_up_with(A, "-ksp_shellgraph");
  EXPECT_EQ(counts_of_solve(ksp, A).stock_solves, 1);
  limit.reset();
  EXPECT_EQ(counts_of_solve(ksp, A).solves, 1);
}

TEST(Options, ASolversPrivateDatabase) {
  const auto A = Grid{}.matrix();
  for (const char *option : {"-ksp_shellgraph", "-mat_type shellgraph"}) {
    const Database own(option);
    const auto ksp = solver_set_up_with(A, "");
    OK(PetscObjectSetOptions(ksp.object(), own));
    OK(KSPSetFromOptions(ksp));
    EXPECT_EQ(counts_of_solve(ksp, A).solves, 1) << option;
  }
}

// `set_from_options` calls MatSetFromOptions() under -mat_type shellgraph.
void expect_adopted_whole(const std::function<void(Mat)> &set_from_options) {
  const auto A = Grid{}.matrix(MATAIJ);
  Own<MatNullSpace> space;
  MatNullSpace kept = nullptr;
  OK(MatNullSpaceCreate(PETSC_COMM_WORLD, PETSC_TRUE, 0, nullptr, space.out()));
  OK(MatSetNearNullSpace(A, space));
  set_from_options(A);
  set_from_options(A);
  OK(MatGetNearNullSpace(A, &kept));
  EXPECT_EQ(kept, space);
  OK(MatShift(A, 1));
  EXPECT_LT(distance(A, Grid{12, 0, 1.5}.matrix(MATAIJ)), rounding);
  EXPECT_EQ(recorded_solves(A), 1);
  EXPECT_EQ(recorded_solves(Grid{}.matrix()), 0);
}

TEST(Options, AMatrixsPrivateDatabase) {
  const Database own("-mat_type shellgraph");
  expect_adopted_whole([&](Mat A) {
    OK(PetscObjectSetOptions(reinterpret_cast<PetscObject>(A), own));
    OK(MatSetFromOptions(A));
  });
}

TEST(Options, APrivateDatabaseLeavesOtherTypesAsTheyAre) {
  const Database own("-mat_type shellgraph");
  const auto plain = Grid{6}.matrix(MATAIJ), second = Grid{6}.matrix(MATAIJ);
  const auto x = wavy_vector(plain);
  std::vector<Own<Mat>> matrices(3);
  Mat block = second;
  PetscInt rows = 0;
  OK(VecGetLocalSize(x, &rows));
  OK(MatCreateNest(PETSC_COMM_WORLD, 1, nullptr, 1, nullptr, &block, matrices[0].out()));
  OK(MatCreateDiagonal(copy_of(x), matrices[1].out()));
  OK(MatCreateConstantDiagonal(PETSC_COMM_WORLD, rows, rows, PETSC_DETERMINE, PETSC_DETERMINE, 2, matrices[2].out()));
  OK(MatCreateSchurComplement(plain, plain, plain, second, nullptr, matrices.emplace_back().out()));
  for (MatType type : {MATAIJPERM, MATAIJSELL}) matrices.push_back(Grid{6}.matrix(type));
  for (MatType type : {MATBAIJ, MATSELL, MATDENSE, MATIS})
    OK(MatConvert(plain, type, MAT_INITIAL_MATRIX, matrices.emplace_back().out()));
  matrices.push_back(Grid{6}.matrix());
  for (const Own<Mat> &A : matrices) {
    const auto v = wavy_vector(A), before = copy_of(v), after = copy_of(v);
    OK(MatMult(A, v, before));
    OK(PetscObjectSetOptions(A.object(), own));
    for (int repeat = 0; repeat < 2; ++repeat) OK(MatSetFromOptions(A));
    OK(MatMult(A, v, after));
    EXPECT_LE(distance(after, before), 10 * rounding);  // The Schur complement's inner solve is now a recorded one.
    EXPECT_EQ(recorded_solves(A), 1);
  }
  Own<Mat> transpose;
  OK(MatCreateTranspose(plain, transpose.out()));
  OK(PetscObjectSetOptions(transpose.object(), own));
  EXPECT_HAS(error_of([&] { return MatSetFromOptions(transpose); }), "put -mat_shellgraph there");
}

TEST(Options, APushedDatabase) {
  const Database pushed("-mat_type shellgraph");
  expect_adopted_whole([&](Mat A) {
    OK(PetscOptionsPush(pushed));
    OK(MatSetFromOptions(A));
    OK(PetscOptionsPop());
  });
}

TEST(Options, Yaml) {
  expect_adopted_whole([](Mat A) {
    OK(PetscOptionsInsertStringYAML(nullptr, "mat:\n  type: shellgraph\n"));
    OK(MatSetFromOptions(A));
    OK(PetscOptionsClearValue(nullptr, "-mat_shellgraph"));
  });
}

TEST(Options, APushedPrefix) {
  expect_adopted_whole([](Mat A) {
    OK(MatSetOptionsPrefix(A, "heat_"));
    OK(PetscOptionsPrefixPush(nullptr, "heat_"));
    OK(PetscOptionsSetValue(nullptr, "-mat_type", MATSHELLGRAPH));
    OK(PetscOptionsPrefixPop(nullptr));
    OK(MatSetFromOptions(A));
    OK(PetscOptionsClearValue(nullptr, "-heat_mat_shellgraph"));
  });
}

TEST(Options, AnotherTypeUnderAPrivateOptionStillStartsAfresh) {
  const Database own("-mat_type shellgraph");
  const auto A = Grid{}.matrix(MATAIJ);
  PetscReal norm = 1;
  OK(PetscObjectSetOptions(A.object(), own));
  OK(MatSetType(A, MATDENSE));
  OK(MatSetUp(A));
  assemble(A);
  OK(MatNorm(A, NORM_FROBENIUS, &norm));
  EXPECT_EQ(norm, 0);
}

}  // namespace
