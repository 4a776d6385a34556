// What `auto` chooses, and that it says so.
#include "support.hpp"

namespace {

// A host so slow that a small grid is above the floor, where a replay saves about 0.3 ms an iteration.
std::string slow_host() {
  return "-shellgraph_rate_core_entry " + std::to_string(world_size()) + "e-7 -shellgraph_rate_node_entry 0 ";
}

class Auto : public testing::Test {
 protected:
  void SetUp() override {
    if (on_gpu() && world_size() > 1) GTEST_SKIP() << "The choices depend on whether the ranks take turns";
  }
  void TearDown() override {
    OK(PetscOptionsSetValue(nullptr, "-shellgraph_backend", forced_.c_str()));
    anchors_.clear();
    for (MPI_Comm &comm : communicators_) MPI_Comm_free(&comm);
  }

  // On a communicator of its own, where auto knows of no earlier solve.
  Grid fresh(Grid grid = {}) {
    MPI_Comm_dup(PETSC_COMM_WORLD, &communicators_.emplace_back());
    grid.comm = communicators_.back();
    anchors_.push_back(grid.matrix(MATAIJ));  // PETSc forgets a communicator with its last object.
    return grid;
  }

  const std::string forced_ = backend();

 private:
  ScopedOptions automatic_{"-shellgraph_record auto"};
  std::vector<MPI_Comm> communicators_;
  std::vector<Own<Mat>> anchors_;
};

TEST_F(Auto, RecordsAProblemAboveTheFloorFromItsFirstSolveOn) {
  const ScopedOptions rates(slow_host());
  const auto A = fresh().matrix(MATAIJ);
  SolverPair pair(A, "-ksp_type cg -pc_type jacobi");
  const Counted counted;
  for (int solve = 1; solve <= 4; ++solve) pair.expect_recorded(wavy_vector(A, solve));
  EXPECT_EQ(counted.since().records, 1);
  EXPECT_HAS(view_of(pair.ours), "auto chose " + forced_ + ": a replay saves time");
}

TEST_F(Auto, TakesASetUpBeforeAnySolve) {
  const ScopedOptions rates(slow_host());
  const auto A = fresh().matrix(MATAIJ);
  for (const char *solver : {"", "-pc_type gamg", "-pc_type gamg -shellgraph_multigrid", "-pc_type shellgraphamg",
                             "-pc_type mg", "-pc_type asm -sub_pc_type lu", "-ksp_type chebyshev -pc_type jacobi"}) {
    SCOPED_TRACE(solver);
    SolverPair pair(A, solver);
    const ScopedOptions scoped(words({"-ksp_shellgraph", solver}));
    OK(KSPSetUp(pair.ours));
    OK(KSPSetUpOnBlocks(pair.ours));
    const auto b = wavy_vector(A), x = copy_of(b);
    const Counted counted;
    OK(KSPSolve(pair.ours, b, x));
    EXPECT_GT(reason_of(pair.ours), 0);
    EXPECT_EQ(counted.since().solves + counted.since().stock_solves, 1);
  }
}

TEST_F(Auto, RecordsASmallGpuProblem) {
  if (!on_gpu() || !PetscDefined(HAVE_CUDA)) GTEST_SKIP();
  const auto A = fresh().matrix("aijcusparse");
  SolverPair pair(A, "-ksp_type cg -pc_type jacobi");
  for (int solve = 1; solve <= 4; ++solve) pair.expect_recorded(wavy_vector(A, solve));
}

TEST_F(Auto, LeavesATinyHostProblemToPetsc) {
  const auto A = fresh().matrix(MATAIJ);
  SolverPair pair(A, "-ksp_type cg -pc_type jacobi");
  for (int solve = 0; solve < 3; ++solve) EXPECT_EQ(pair.expect_agreement(wavy_vector(A)).stock_solves, 1);
  EXPECT_HAS(view_of(pair.ours), "auto chose it, since the problem is too small");
  const ScopedOptions strict("-shellgraph_strict");
  pair.expect_recorded(wavy_vector(A));
}

TEST_F(Auto, LeavesASolverWhoseHostStepsCostMoreThanItGainsToPetsc) {
  const ScopedOptions rates(slow_host() + "-shellgraph_rate_host_step 1");
  const auto A = fresh().matrix(MATAIJ);
  SolverPair pair(A, "-pc_type kaczmarz -ksp_max_it 5");
  const Counted counted;
  for (int solve = 0; solve < 3; ++solve) EXPECT_EQ(pair.expect_agreement(wavy_vector(A)).stock_solves, 1);
  EXPECT_EQ(counted.since().records, 1);
}

TEST_F(Auto, CountsTheWorkOfInnerSolves) {
  const ScopedOptions rates(slow_host() + "-shellgraph_rate_solve 1e-3");
  const auto A = fresh().matrix(MATAIJ);
  SolverPair pair(A, "-ksp_type preonly -pc_type ksp -ksp_ksp_type cg -ksp_pc_type jacobi -ksp_ksp_rtol 1e-4");
  pair.tolerance = by_precision(1e-6, 1e-2);
  for (int solve = 0; solve < 12; ++solve) pair.expect_recorded(wavy_vector(A));
}

// Stock GMRES's basis is released when the solves are recorded, and must grow again.
TEST_F(Auto, GoesBackAndForthWithTheLengthOfTheSolves) {
  const ScopedOptions rates(slow_host() + "-shellgraph_rate_solve 1.2e-3");
  for (const std::string method : {KSPGMRES, KSPFGMRES}) {
    const auto A = fresh({12, 0, 0}).matrix(MATAIJ);
    SolverPair pair(A, "-pc_type jacobi -ksp_type " + method);
    pair.tolerance = by_precision(1e-5, 5e-2);
    for (const PetscInt iterations : {1, 12, 1}) {
      pair.configure([=](KSP ksp) { return KSPSetTolerances(ksp, 1e-20, 0, 1e5, iterations); });
      for (int solve = 0; solve < 6; ++solve) pair.expect_agreement(wavy_vector(A));
      EXPECT_EQ(pair.expect_agreement(wavy_vector(A)).solves, iterations > 1 ? 1 : 0);
    }
  }
}

TEST_F(Auto, ANewSolverForEachStepIsRecordedOnce) {
  const ScopedOptions rates(slow_host());
  const auto A = fresh().matrix(MATAIJ);
  const Counted counted;
  for (int step = 0; step < 6; ++step) SolverPair(A, "-ksp_type cg -pc_type jacobi").expect_recorded(wavy_vector(A));
  EXPECT_EQ(counted.since().records, 1);
}

TEST_F(Auto, ANewPatternForEachShortSolveIsSeldomRecorded) {
  const ScopedOptions rates(slow_host() + "-shellgraph_rate_recording 0.1");
  const Counted counted;
  for (Grid grid = fresh(); grid.edge < 20; ++grid.edge) {
    const auto A = grid.matrix(MATAIJ);
    SolverPair(A, "-ksp_type cg -pc_type jacobi -ksp_max_it 3").expect_agreement(wavy_vector(A));
  }
  EXPECT_EQ(counted.since().records, 1);
}

TEST_F(Auto, ABadRateIsAnError) {
  const ScopedOptions options("-shellgraph_rate_solve -1 -ksp_shellgraph");
  const auto A = fresh().matrix(MATAIJ);
  const SolverPair pair(A, "");
  const auto b = wavy_vector(A), x = copy_of(b);
  EXPECT_HAS(error_of([&] { return KSPSolve(pair.ours, b, x); }), "-shellgraph_rate_solve must be");
}

TEST_F(Auto, TimesTheStreamWhereHostStepsCutTheGraph) {
  if (forced_ != "graph" || !PetscDefined(HAVE_CUDA)) GTEST_SKIP();
  OK(PetscOptionsSetValue(nullptr, "-shellgraph_backend", "auto"));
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
