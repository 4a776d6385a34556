// What the backend `auto` chooses on a GPU, and that it says so.
#include "support.hpp"

namespace {

class Auto : public testing::Test {
 protected:
  void SetUp() override {
    if (forced_ != "graph" || !PetscDefined(HAVE_CUDA)) GTEST_SKIP();
    OK(PetscOptionsSetValue(nullptr, "-shellgraph_backend", "auto"));
  }
  void TearDown() override { OK(PetscOptionsSetValue(nullptr, "-shellgraph_backend", forced_.c_str())); }

 private:
  std::string forced_ = backend();
};

TEST_F(Auto, RecordsASmallGpuProblemAtOnce) {
  const auto A = Grid{}.matrix("aijcusparse");
  SolverPair pair(A, "-ksp_type cg -pc_type jacobi");
  const Counted counted;
  for (int solve = 1; solve <= 6; ++solve) pair.expect_recorded(wavy_vector(A, solve));
  EXPECT_EQ(counted.since().records, 1);
  if (world_size() > 1) return;
  EXPECT_HAS(view_of(pair.ours), "auto chose graph: a replay saves time");
  EXPECT_HAS(text_of(ShellGraphView), "auto: KSP cg: graph: a replay saves time");
}

TEST_F(Auto, LeavesATinyHostProblemToPetsc) {
  const auto A = Grid{}.matrix(MATAIJ);
  SolverPair pair(A, "-ksp_type cg -pc_type jacobi");
  for (int solve = 0; solve < 3; ++solve) EXPECT_EQ(pair.expect_agreement(wavy_vector(A)).stock_solves, 1);
  EXPECT_HAS(text_of(ShellGraphView), "auto chose it, since a solve this small or short is faster in PETSc");
  const ScopedOptions strict("-shellgraph_strict");
  pair.expect_recorded(wavy_vector(A));
}

TEST_F(Auto, ADearRecordingWaitsForTheSecondSolve) {
  for (const std::string method : {KSPGMRES, KSPFGMRES}) {
    const auto A = Grid{400}.matrix("aijcusparse");
    SolverPair pair(A, "-pc_type gamg -pc_gamg_agg_nsmooths 0 -ksp_max_it 8 -ksp_type " + method);
    const auto b = wavy_vector(A);
    const auto first = copy_of(b);
    const auto later = copy_of(b);
    const ScopedOptions asked("-ksp_shellgraph");
    const Counted counted;
    OK(KSPSolve(pair.ours, b, first));
    EXPECT_EQ(counted.since().stock_solves, 1);
    OK(KSPSolve(pair.ours, b, later));
    EXPECT_EQ(counted.since().solves, 1);
    EXPECT_LT(distance(later, first), pair.tolerance);
    // Stock's basis has been released, and must grow again.
    const ScopedOptions declined("-ksp_shellgraph 0");
    OK(KSPSolve(pair.ours, b, later));
    EXPECT_LT(distance(later, first), pair.tolerance);
  }
}

TEST_F(Auto, AFirstSolveThatTurnsOutLongIsStartedAgain) {
  const auto A = Grid{500, 0, 0}.matrix("aijcusparse");
  const auto b = wavy_vector(A);
  // The loose tolerance makes the solve look short.
  const std::string solver = "-ksp_type cg -pc_type bjacobi -ksp_rtol 1e-2 -ksp_norm_type unpreconditioned ";
  for (const std::string variant : {"", "-ksp_initial_guess_nonzero", "-ksp_monitor :/dev/null"}) {
    SCOPED_TRACE(variant);
    const ScopedOptions options(solver + variant);
    Own<Vec> x[] = {copy_of(b), copy_of(b)};
    PetscInt iterations[2] = {};
    const Counted counted;
    for (const int is_ours : {0, 1}) {
      const ScopedOptions asked("-ksp_shellgraph " + std::to_string(is_ours));
      Own<KSP> ksp;
      OK(KSPCreate(PETSC_COMM_WORLD, ksp.out()));
      OK(KSPSetOperators(ksp, A, A));
      OK(KSPSetFromOptions(ksp));
      OK(KSPSolve(ksp, b, x[is_ours]));
      OK(KSPGetIterationNumber(ksp, &iterations[is_ours]));
    }
    EXPECT_LE(std::abs(iterations[1] - iterations[0]), 1);
    EXPECT_LT(distance(x[1], x[0]), 1e-4);
    EXPECT_EQ(counted.since().solves, variant.find("monitor") == std::string::npos ? 1 : 0);
  }
  EXPECT_HAS(text_of(ShellGraphView), "turned out long, and was started again");
}

TEST_F(Auto, TimesTheStreamWhereHostStepsCutTheGraph) {
  const auto A = Grid{}.matrix("aijcusparse");
  const SolverPair pair(A, "-pc_type sor -pc_sor_diagonal_shift 0.1");
  const auto b = wavy_vector(A);
  const auto first = copy_of(b);
  const auto later = copy_of(b);
  const ScopedOptions asked("-ksp_shellgraph");
  OK(KSPSolve(pair.ours, b, first));
  for (const char *choice : {"auto chose graph", "auto chose stream: to time it once", "it measured faster than"}) {
    OK(KSPSolve(pair.ours, b, later));
    EXPECT_HAS(view_of(pair.ours), choice);
    EXPECT_EQ(distance(later, first), 0);
  }
}

}  // namespace
