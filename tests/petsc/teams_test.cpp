// Ranks that share an owner. The other suites run in teams too; these tests are about what only teams can get wrong.
#include <dlfcn.h>
#include <sys/mman.h>

#include <cstdlib>
#include <optional>

#include "event_count.hpp"

namespace {

std::string in_teams_of(int size) { return "-shellgraph_ranks_per_gpu " + std::to_string(size); }
std::string in_one_team() { return in_teams_of(world_size()) + " -shellgraph_ranks_per_node 0"; }
int owners_for(int size, int ranks = world_size()) { return (ranks + size - 1) / size; }

void expect_owners(KSP ksp, int owners, int ranks = world_size()) {
  EXPECT_HAS(view_of(ksp), std::to_string(ranks) + " ranks share " + std::to_string(owners) + " owner");
}

const char *const solvers[] = {
    "-ksp_type cg -pc_type jacobi",
    "-ksp_type gmres",
    "-ksp_type cg -pc_type bjacobi -sub_pc_type icc -sub_pc_factor_mat_ordering_type rcm",
    "-ksp_type bcgs -pc_type bjacobi -pc_bjacobi_local_blocks 3 -sub_pc_type lu",
    "-pc_type asm -sub_pc_factor_levels 1",
    "-pc_type asm -sub_pc_type sor",
    "-pc_type asm -sub_pc_type jacobi",
    "-pc_type asm -pc_asm_local_type multiplicative -pc_asm_local_blocks 3",
    "-ksp_type fgmres -pc_type bjacobi -sub_ksp_type gmres -sub_ksp_rtol 1e-2",
    "-ksp_type fgmres -pc_type asm -pc_asm_local_blocks 2 -sub_ksp_type cg -sub_ksp_max_it 3 -sub_pc_type sor",
    "-pc_type sor -pc_sor_lits 2 -pc_sor_its 2",
    "-pc_type pbjacobi",
    "-pc_type redundant",
    "-pc_type svd",
    "-ksp_type cg -pc_type gamg",
    "-ksp_type fgmres -pc_type fieldsplit -fieldsplit_ksp_type cg -fieldsplit_pc_type jacobi",
};

// Each rank's blocks differ from the team's, so a solver that merged them would take other iterations.
void expect_stocks_results(const Grid &grid, int owners) {
  int ranks = 0;
  MPI_Comm_size(grid.comm, &ranks);
  for (const char *options : solvers) {
    const Own<Mat> A = grid.matrix(MATAIJ);
    const Own<Vec> b = wavy_vector(A);
    SolverPair pair(A, options);
    for (int step = 0; step < 3; ++step) {
      EXPECT_EQ(pair.expect_recorded(b).records, step == 0 ? 1 : 0) << options;
      OK(MatShift(A, 0.25));
    }
    if (owners < ranks) expect_owners(pair.ours, owners, ranks);
    empty_cache();
  }
}

Grid grid_on(MPI_Comm comm) {
  Grid grid;
  grid.block_size = 2;
  grid.comm = comm;
  return grid;
}

class Teams : public testing::Test {
  void SetUp() override {
    if (world_size() == 1) GTEST_SKIP() << "A team takes several ranks.";
  }
};

bool has_started_cuda() {
  void *const driver = dlopen("libcuda.so.1", RTLD_LAZY);
  auto *const state = reinterpret_cast<int (*)(int, unsigned *, int *)>(dlsym(driver, "cuDevicePrimaryCtxGetState"));
  unsigned flags = 0;
  int is_active = 0;
  return state(0, &flags, &is_active) == 0 && is_active != 0;
}

// It comes first, since later tests make other ranks owners.
TEST_F(Teams, StartCudaOnTheOwnerAlone) {
  if (!on_gpu()) GTEST_SKIP() << "It takes a GPU.";
  const bool had_started = has_started_cuda();
  const ScopedOptions teams(in_one_team());
  expect_stocks_results(grid_on(PETSC_COMM_WORLD), 1);
  EXPECT_EQ(has_started_cuda(), had_started || world_rank() == 0);
}

TEST_F(Teams, SolveAsStockDoesOnTheSameRanks) {
  const ScopedOptions teams(in_teams_of(2) + " -shellgraph_ranks_per_node 0");
  expect_stocks_results(grid_on(PETSC_COMM_WORLD), owners_for(2));
}

TEST_F(Teams, MayHaveAnOwnerWithoutRows) {
  const ScopedOptions teams(in_one_team());
  Grid grid = grid_on(PETSC_COMM_WORLD);
  grid.first_rank_is_empty = true;
  const Own<Mat> A = grid.matrix(MATAIJ);
  for (const char *options : {"-pc_type jacobi", "-pc_type bjacobi", "-pc_type sor", "-pc_type gamg"})
    SolverPair(A, options).expect_recorded(wavy_vector(A));
}

TEST_F(Teams, SweepOverUnequalNumbersOfSubdomains) {
  if (PetscDefined(USE_DEBUG)) GTEST_SKIP() << "A debug PETSc wants the same number on all ranks.";
  const ScopedOptions teams(in_teams_of(2) + " -shellgraph_ranks_per_node 0");
  const std::string count = world_rank() == 0 ? "2" : world_rank() == 1 ? "3" : "1";
  for (const MatType type : {MATAIJ, MATBAIJ}) {
    for (const std::string block : {"ilu", "jacobi", "sor"}) {
      if (block == "sor" && type == std::string(MATBAIJ)) continue;
      Grid grid = grid_on(PETSC_COMM_WORLD);
      grid.convection = 0.2;
      const Own<Mat> A = grid.matrix(type);
      SolverPair pair(A, words({"-pc_type asm -pc_asm_local_type multiplicative -pc_asm_local_blocks", count,
                                "-sub_pc_type", block}));
      for (const int records : {1, 0}) {
        EXPECT_EQ(pair.expect_recorded(wavy_vector(A)).records, records) << type << " " << block;
        OK(MatShift(A, 0.25));
      }
      expect_owners(pair.ours, owners_for(2));
      empty_cache();
    }
  }
}

std::vector<KSP> blocks_of(KSP ksp) {
  PetscInt count = 0;
  KSP *blocks = nullptr;
  OK(KSPSetUp(ksp));
  OK(PCBJacobiGetSubKSP(pc_of(ksp), &count, nullptr, &blocks));
  return {blocks, blocks + count};
}

void expect_results_of_blocks(const SolverPair &pair) {
  const std::vector<KSP> expected = blocks_of(pair.stock), actual = blocks_of(pair.ours);
  const auto results_of = [](KSP block) {
    PetscInt last = 0, total = 0;
    OK(KSPGetIterationNumber(block, &last));
    OK(KSPGetTotalIterations(block, &total));
    return std::tuple(reason_of(block), last, total);
  };
  for (std::size_t k = 0; k < expected.size(); ++k) EXPECT_EQ(results_of(actual[k]), results_of(expected[k])) << k;
}

// The settings are made in code, so the owner can learn them only from the rank that has the block.
TEST_F(Teams, GiveEachBlockItsOwnSolver) {
  const ScopedOptions teams(in_teams_of(2) + " -shellgraph_ranks_per_node 0");
  const std::pair<KSPType, PCType> kinds[] = {{KSPPREONLY, PCILU}, {KSPGMRES, PCJACOBI},   {KSPPREONLY, PCSOR},
                                              {KSPBCGS, PCILU},    {KSPPREONLY, PCJACOBI}, {KSPRICHARDSON, PCILU}};
  const Own<Mat> A = Grid{12, 0.2}.matrix(MATAIJ);
  SolverPair pair(A, "-ksp_type fgmres -pc_type bjacobi -pc_bjacobi_local_blocks 2");
  for (KSP ksp : {KSP{pair.stock}, KSP{pair.ours}}) {
    std::size_t number = 2 * static_cast<std::size_t>(world_rank());
    for (KSP block : blocks_of(ksp)) {
      const auto [method, preconditioner] = kinds[number++ % std::size(kinds)];
      OK(KSPSetType(block, method));
      OK(PCSetType(pc_of(block), preconditioner));
      OK(KSPSetTolerances(block, 0.1 / static_cast<double>(number), PETSC_CURRENT, PETSC_CURRENT, 20));
    }
  }
  for (const int records : {1, 0, 0}) {
    EXPECT_EQ(pair.expect_recorded(wavy_vector(A)).records, records);
    expect_results_of_blocks(pair);
    OK(MatShift(A, 0.25));
  }
  expect_owners(pair.ours, owners_for(2));
}

TEST_F(Teams, SolveBlocksOnGroupsOfRanks) {
  if (world_size() < 3) GTEST_SKIP() << "It takes three ranks.";
  for (const int size : {2, world_size()}) {
    const ScopedOptions teams(in_teams_of(size) + " -shellgraph_ranks_per_node 0");
    for (const char *block :
         {"-sub_ksp_type gmres -sub_ksp_rtol 1e-2", "-sub_ksp_type preonly",
          "-sub_ksp_type cg -sub_ksp_rtol 1e-2 -sub_pc_type jacobi", "-sub_ksp_type preonly -sub_pc_type sor"}) {
      SCOPED_TRACE(block);
      const Own<Mat> A = Grid().matrix(MATAIJ);
      SolverPair pair(A, words({"-ksp_type fgmres -pc_type bjacobi -pc_bjacobi_blocks 2", block}));
      for (const int records : {1, 0}) {
        EXPECT_EQ(pair.expect_recorded(wavy_vector(A)).records, records);
        expect_results_of_blocks(pair);
        OK(MatShift(A, 0.25));
      }
      expect_owners(pair.ours, owners_for(size));
      empty_cache();
    }
  }
}

TEST_F(Teams, StackTheSubdomainMatricesOfASum) {
  const ScopedOptions teams(in_teams_of(2) + " -shellgraph_ranks_per_node 0");
  for (const MatType type : {MATSEQAIJ, MATSEQBAIJ, MATSEQDENSE}) {
    SCOPED_TRACE(type);
    Own<Mat> A;
    OK(MatConvert(Grid{8, 0.2}.matrix(MATAIJ), MATIS, MAT_INITIAL_MATRIX, A.out()));
    Mat local = nullptr;
    Own<Mat> converted;
    OK(MatISGetLocalMat(A, &local));
    OK(MatConvert(local, type, MAT_INITIAL_MATRIX, converted.out()));
    OK(MatISRestoreLocalMat(A, &local));
    OK(MatISSetLocalMat(A, converted));
    assemble(A);
    SolverPair pair(A, "-pc_type none -ksp_max_it 8");
    for (const bool transposed : {false, true, false}) {
      pair.transposed = transposed;
      pair.expect_recorded(wavy_vector(A));
      expect_owners(pair.ours, owners_for(2));
      OK(MatScale(A, 1.5));
    }
  }
}

// How many factorizations PETSc makes on this rank for a solve of ours.
int factorizations_for(const SolverPair &pair, Vec b) {
  const EventCount lu("MatLUFactorNum"), cholesky("MatCholFctrNum");
  const ScopedOptions recorded(repeatable_options() + "-ksp_shellgraph");
  OK(KSPSolve(pair.ours, b, copy_of(b)));
  return lu.since() + cholesky.since();
}

// PETSc makes the first two factorizations, and repeats the third for the comparison.
void get_owner_to_factor(SolverPair &pair, Mat A) {
  for (int step = 0; step < 3; ++step) {
    pair.expect_recorded(wavy_vector(A));
    OK(MatShift(A, 0.25));
  }
}

TEST_F(Teams, FactorNewValuesOnTheOwner) {
  const ScopedOptions teams(in_teams_of(2) + " -shellgraph_ranks_per_node 0");
  const std::pair<MatType, const char *> cases[] = {
      {MATAIJ, "-pc_type bjacobi"},
      {MATAIJ, "-pc_type bjacobi -sub_pc_type icc -sub_pc_factor_mat_ordering_type rcm"},
      {MATAIJ, "-pc_type bjacobi -pc_bjacobi_local_blocks 3 -sub_pc_factor_levels 1"},
      {MATAIJ, "-pc_type asm -sub_pc_factor_levels 1"},
      {MATAIJ, "-pc_type ksp -ksp_type fgmres -ksp_ksp_type richardson -ksp_ksp_max_it 2 -ksp_pc_type bjacobi"},
      {MATBAIJ, "-pc_type bjacobi"}};
  for (const auto &[type, options] : cases) {
    SCOPED_TRACE(options);
    Grid grid = grid_on(PETSC_COMM_WORLD);
    grid.first_rank_is_empty = type == std::string(MATBAIJ);
    const Own<Mat> A = grid.matrix(type);
    const Own<Vec> b = wavy_vector(A), expected = copy_of(b), actual = copy_of(b);
    SolverPair pair(A, options);
    get_owner_to_factor(pair, A);
    const int of_empty_block = grid.first_rank_is_empty && world_rank() == 0 ? 1 : 0;
    EXPECT_EQ(factorizations_for(pair, b), of_empty_block);
    EXPECT_EQ(pair.expect_recorded(b).records, 0);
    // The members must catch up with the values of the set-up, and not with the present ones.
    pair.configure([](KSP ksp) { return KSPSetReusePreconditioner(ksp, PETSC_TRUE); });
    OK(MatShift(A, 1));
    pair.expect_recorded(b);
    OK(PCApply(pc_of(pair.stock), b, expected));
    OK(PCApply(pc_of(pair.ours), b, actual));
    EXPECT_LE(distance(actual, expected), 10 * rounding);
    pair.expect_recorded(b);
  }
}

TEST_F(Teams, LeaveABadPivotToTheRankThatHasIt) {
  const ScopedOptions teams(in_one_team());
  for (const bool shifts : {false, true}) {
    const Own<Mat> A = Grid().matrix(MATAIJ);
    SolverPair pair(A, shifts ? "-ksp_max_it 2 -sub_pc_factor_shift_type positive_definite" : "");
    get_owner_to_factor(pair, A);
    PetscInt first = 0;
    OK(MatGetOwnershipRange(A, &first, nullptr));
    if (world_rank() == world_size() - 1) OK(MatSetValue(A, first, first, 0, INSERT_VALUES));
    assemble(A);
    pair.expect_agreement(wavy_vector(A));
    EXPECT_EQ(pair.last.reason, shifts ? KSP_DIVERGED_ITS : KSP_DIVERGED_PC_FAILED);
    OK(MatShift(A, 5));
    pair.expect_agreement(wavy_vector(A));
  }
}

// No rank is past the limit alone. Nothing touches the vectors, so their pages take no memory.
TEST_F(Teams, LeaveTheSolveToPetscPastTheIndexLimit) {
  if (PetscDefined(USE_DEBUG)) GTEST_SKIP() << "PETSc would check every entry.";
  const ScopedOptions teams(in_one_team());
  const PetscInt rows = (INT32_MAX - 1000) / world_size();
  const std::size_t bytes = 2 * sizeof(PetscScalar) * rows;
  void *pages = mmap(nullptr, bytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  ASSERT_NE(pages, MAP_FAILED);
  {
    Own<Mat> A;
    Own<Vec> b, x;
    const auto *zeros = static_cast<const PetscScalar *>(pages);
    OK(MatCreateShell(PETSC_COMM_WORLD, rows, rows, PETSC_DETERMINE, PETSC_DETERMINE, nullptr, A.out()));
    OK(VecCreateMPIWithArray(PETSC_COMM_WORLD, 1, rows, PETSC_DETERMINE, zeros, b.out()));
    OK(VecCreateMPIWithArray(PETSC_COMM_WORLD, 1, rows, PETSC_DETERMINE, zeros + rows, x.out()));
    PetscErrorCode (*const stays_zero)(Vec, PetscScalar) = [](Vec, PetscScalar) { return PETSC_SUCCESS; };
    OK(VecSetOperation(x, VECOP_SET, reinterpret_cast<AnyOperation>(stays_zero)));
    SolverPair pair(A, "-ksp_type preonly -pc_type shell");
    OK(PCShellSetApply(pc_of(pair.ours), [](PC, Vec, Vec) { return PETSC_SUCCESS; }));
    const ScopedOptions recorded("-ksp_shellgraph");
    const Counted counted;
    OK(KSPSolve(pair.ours, b, x));
    EXPECT_EQ(counted.since().stock_solves, 1);
    EXPECT_EQ(reason_of(pair.ours), KSP_CONVERGED_ITS);
    EXPECT_HAS(view_of(pair.ours), "a team's rows are past the kernels' 32-bit indices");
  }
  munmap(pages, bytes);
}

// As when ranks are mapped round-robin over nodes. The rows of a team are then not consecutive.
TEST_F(Teams, NeedNotHaveConsecutiveRanks) {
  if (world_size() < 3 || on_gpu()) GTEST_SKIP() << "It takes three ranks, which pretend to see different GPUs.";
  const char *variable = "CUDA_VISIBLE_DEVICES", *given = std::getenv(variable);
  const std::optional<std::string> before = given ? std::optional<std::string>(given) : std::nullopt;
  setenv(variable, world_rank() % 2 == 0 ? "0" : "1", 1);
  MPI_Comm comm = MPI_COMM_NULL;
  MPI_Comm_split(PETSC_COMM_WORLD, 0, 0, &comm);
  {
    const ScopedOptions teams(in_one_team());
    expect_stocks_results(grid_on(comm), 2);
    const Own<Mat> A = grid_on(comm).matrix(MATAIJ);
    SolverPair pair(A, "-ksp_type cg -pc_type gamg -pc_gamg_type shellgraph");
    pair.share_preconditioner();
    pair.expect_recorded(wavy_vector(A));
  }
  MPI_Comm_free(&comm);
  before ? setenv(variable, before->c_str(), 1) : unsetenv(variable);
}

TEST_F(Teams, FormOnEachSubCommunicator) {
  const ScopedOptions teams(in_one_team());
  MPI_Comm part = MPI_COMM_NULL;
  MPI_Comm_split(PETSC_COMM_WORLD, world_rank() == 0 ? 0 : 1, 0, &part);
  {
    const Own<Mat> A = grid_on(part).matrix(MATAIJ);
    const ShellGraphCounters counts = SolverPair(A, "-pc_type bjacobi").expect_agreement(wavy_vector(A));
    EXPECT_EQ(counts.solves, 1);
    EXPECT_EQ(counts.host_steps, 0);
  }
  MPI_Comm_free(&part);
}

TEST_F(Teams, LeaveTheOtherMembersWithoutDeviceMemory) {
  const ScopedOptions teams(in_one_team());
  const PetscInt64 before = plugin_memory();
  const Own<Mat> A = Grid().matrix(MATAIJ);
  SolverPair pair(A, "-pc_type asm");
  pair.expect_recorded(wavy_vector(A));
  EXPECT_EQ(plugin_memory() > before, world_rank() == 0);
}

PetscErrorCode note_own_sum(KSP ksp, PetscInt /*iteration*/, PetscReal /*norm*/, void *sums) {
  Vec x = nullptr;
  PetscInt size = 0;
  const PetscScalar *values = nullptr;
  OK(KSPGetSolution(ksp, &x));
  OK(VecGetLocalSize(x, &size));
  OK(VecGetArrayRead(x, &values));
  PetscReal sum = 0;
  for (PetscInt i = 0; i < size; ++i) sum += PetscAbsScalar(values[i]);
  static_cast<std::vector<PetscReal> *>(sums)->push_back(sum);
  return VecRestoreArrayRead(x, &values);
}

TEST_F(Teams, ShowTheSolutionToAMonitorOnOneMember) {
  const ScopedOptions teams(in_one_team());
  const Own<Mat> A = Grid().matrix(MATAIJ);
  SolverPair pair(A, "-ksp_type cg -pc_type jacobi");
  std::vector<PetscReal> expected, actual;
  if (world_rank() == world_size() - 1) {
    OK(KSPMonitorSet(pair.stock, note_own_sum, &expected, nullptr));
    OK(KSPMonitorSet(pair.ours, note_own_sum, &actual, nullptr));
  }
  EXPECT_EQ(pair.expect_agreement(wavy_vector(A)).solves, 1);
  expect_owners(pair.ours, 1);
  EXPECT_EQ(actual.empty(), world_rank() != world_size() - 1);
  for (std::size_t k = 0; k < std::min(actual.size(), expected.size()); ++k)
    EXPECT_NEAR(actual[k], expected[k], pair.tolerance * expected.back());
}

struct FailingCopy {
  static PetscErrorCode apply(PC pc, Vec x, Vec y) {
    FailingCopy *self = nullptr;
    OK(PCShellGetContext(pc, &self));
    PetscCheck(world_rank() != self->rank || self->calls++ < 2, PETSC_COMM_SELF, PETSC_ERR_USER, "It fails");
    return VecCopy(x, y);
  }

  int rank = -1, calls = 0;
};

TEST_F(Teams, MakeAFailedHostStepAnErrorOnAllRanks) {
  const ScopedOptions teams(in_teams_of(2) + " -shellgraph_ranks_per_node 0");
  const Own<Mat> A = Grid().matrix(MATAIJ);
  const Own<Vec> b = wavy_vector(A), x = copy_of(b);
  FailingCopy failing;
  SolverPair pair(A, "-ksp_type cg -pc_type shell");
  pair.configure([&](KSP ksp) {
    OK(PCShellSetContext(pc_of(ksp), &failing));
    return PCShellSetApply(pc_of(ksp), FailingCopy::apply);
  });
  for (int rank = 0; rank < world_size(); ++rank) {
    failing = {rank, 0};
    {
      const ScopedOptions recorded("-ksp_shellgraph");
      EXPECT_HAS(error_of([&] { return KSPSolve(pair.ours, b, x); }),
                 rank == world_rank() ? "It fails" : "Another rank");
    }
    failing = {};
    EXPECT_GT(pair.expect_agreement(b).host_steps, 0);
    expect_owners(pair.ours, owners_for(2));
  }
}

TEST_F(Teams, LeaveTheSolveToPetscIfTheOwnerLacksMemory) {
  const ScopedOptions teams(in_teams_of(2) + " -shellgraph_ranks_per_node 0");
  for (const int bytes : {0, 10'000, 30'000}) {
    const Own<Mat> A = Grid{24}.matrix(MATAIJ);
    const ScopedOptions limit("-shellgraph_memory_limit " + std::to_string(plugin_memory() + bytes));
    EXPECT_EQ(SolverPair(A, "-pc_type asm").expect_agreement(wavy_vector(A)).stock_solves, 1);
    empty_cache();
  }
}

}  // namespace
