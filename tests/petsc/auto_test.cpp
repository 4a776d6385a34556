// What the backend `auto` chooses on a GPU, and that it says so.
#include "support.hpp"

namespace {

class Auto : public testing::Test {
 protected:
  void SetUp() override {
    if (forced_ != "graph" || !PetscDefined(HAVE_CUDA)) GTEST_SKIP();
    OK(PetscOptionsSetValue(nullptr, "-shellgraph_backend", "auto"));
  }
  void TearDown() override {
    OK(PetscOptionsSetValue(nullptr, "-shellgraph_backend", forced_.c_str()));
    for (MPI_Comm &comm : communicators_) MPI_Comm_free(&comm);
  }

  // On a communicator of its own, where auto knows of no earlier solve.
  Grid fresh(Grid grid = {}) {
    MPI_Comm_dup(PETSC_COMM_WORLD, &communicators_.emplace_back());
    grid.comm = communicators_.back();
    return grid;
  }

 private:
  std::string forced_ = backend();
  std::vector<MPI_Comm> communicators_;
};

TEST_F(Auto, RecordsASmallGpuProblemAtOnce) {
  const auto A = fresh().matrix("aijcusparse");
  SolverPair pair(A, "-ksp_type cg -pc_type jacobi");
  const Counted counted;
  for (int solve = 1; solve <= 6; ++solve) pair.expect_recorded(wavy_vector(A, solve));
  EXPECT_EQ(counted.since().records, 1);
  if (world_size() > 1) return;
  EXPECT_HAS(view_of(pair.ours), "auto chose graph: a replay saves time");
  EXPECT_HAS(text_of(ShellGraphView), "auto: KSP cg: graph: a replay saves time");
}

TEST_F(Auto, LeavesATinyHostProblemToPetsc) {
  const auto A = fresh().matrix(MATAIJ);
  SolverPair pair(A, "-ksp_type cg -pc_type jacobi");
  for (int solve = 0; solve < 3; ++solve) EXPECT_EQ(pair.expect_agreement(wavy_vector(A)).stock_solves, 1);
  EXPECT_HAS(text_of(ShellGraphView), "auto chose it, since a solve this small or short is faster in PETSc");
  const ScopedOptions strict("-shellgraph_strict");
  pair.expect_recorded(wavy_vector(A));
}

TEST_F(Auto, ADearRecordingWaitsForMoreSolves) {
  for (const std::string method : {KSPGMRES, KSPFGMRES}) {
    const auto A = fresh({800}).matrix("aijcusparse");
    SolverPair pair(A, "-pc_type bjacobi -ksp_max_it 1 -ksp_type " + method);
    const auto b = wavy_vector(A);
    const auto first = copy_of(b);
    const auto later = copy_of(b);
    const ScopedOptions asked("-ksp_shellgraph");
    const Counted counted;
    OK(KSPSolve(pair.ours, b, first));
    EXPECT_EQ(counted.since().stock_solves, 1);
    for (int solve = 0; solve < 12 && counted.since().solves == 0; ++solve) OK(KSPSolve(pair.ours, b, later));
    EXPECT_EQ(counted.since().solves, 1);
    EXPECT_LT(distance(later, first), pair.tolerance);
    // Stock's basis has been released, and must grow again.
    const ScopedOptions declined("-ksp_shellgraph 0");
    OK(KSPSolve(pair.ours, b, later));
    EXPECT_LT(distance(later, first), pair.tolerance);
  }
}

TEST_F(Auto, AFirstSolveThatTurnsOutLongIsStartedAgain) {
  // The loose tolerance makes the solve look short, but with a smooth right-hand side the residual rises at first.
  const std::string solver = "-ksp_type cg -pc_type bjacobi -ksp_rtol 0.7 -ksp_norm_type unpreconditioned ";
  for (const std::string variant : {"", "-ksp_initial_guess_nonzero", "-ksp_monitor :/dev/null"}) {
    SCOPED_TRACE(variant);
    const auto A = fresh({800, 0, 0}).matrix("aijcusparse");
    const auto b = wavy_vector(A);
    OK(VecSet(b, 1));
    const ScopedOptions options(solver + variant);
    Own<Vec> x[] = {copy_of(b), copy_of(b)};
    PetscInt iterations[2] = {};
    const Counted counted;
    for (const int is_ours : {0, 1}) {
      const ScopedOptions asked("-ksp_shellgraph " + std::to_string(is_ours));
      Own<KSP> ksp;
      OK(KSPCreate(PetscObjectComm(A.object()), ksp.out()));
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

TEST_F(Auto, ANewSolverForEachStepIsRecordedOnce) {
  const auto A = fresh().matrix("aijcusparse");
  const Counted counted;
  for (int step = 0; step < 6; ++step) SolverPair(A, "-ksp_type cg -pc_type jacobi").expect_recorded(wavy_vector(A));
  EXPECT_EQ(counted.since().records, 1);
}

TEST_F(Auto, ANewPatternForEachShortSolveIsSeldomRecorded) {
  Grid grid = fresh();
  const auto anchor = grid.matrix();  // PETSc forgets a communicator with its last object.
  const Counted counted;
  for (grid.edge = 20; grid.edge < 60; ++grid.edge) {
    const auto A = grid.matrix("aijcusparse");
    SolverPair(A, "-ksp_type cg -pc_type jacobi -ksp_max_it 3").expect_agreement(wavy_vector(A));
  }
  EXPECT_LE(counted.since().records, 4);
}

TEST_F(Auto, TimesTheStreamWhereHostStepsCutTheGraph) {
  const auto A = fresh().matrix("aijcusparse");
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
