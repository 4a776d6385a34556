// -pc_type shellgraphamg. BoomerAMG is the measure of its iteration counts, and PETSc's cycle over the same levels is
// the oracle for its recorded one.
#include <map>

#include "elliptic.hpp"

namespace {

const std::string tight = is_single ? "-ksp_rtol 1e-4 " : "-ksp_rtol 1e-8 ";
const std::string classical = "-pc_type shellgraphamg -shellgraph_strict " + tight;

// Without hypre, `most` stands for twice its iterations.
void expect_like_hypre(const std::string &name, Mat A, PetscInt most, const std::string &method = "") {
  SCOPED_TRACE(name);
  const auto b = image_of_wave(A);
  const auto ours = multigrid_solver(A, classical + method);
  const Solved actual = solve_once(ours, b);
  EXPECT_EQ(actual.counts.solves, 1);
  EXPECT_LE(relative_residual(A, b, actual.x), by_precision(1e-5, 1e-2));
  EXPECT_LE(operator_complexity(ours), 4);
  if (has_hypre()) {
    const PetscInt of_hypre =
        solve_once(multigrid_solver(A, "-pc_type hypre -ksp_shellgraph 0 " + tight + method), b).iterations;
    most = 2 * of_hypre;
    if (runs_large_tests()) {
      OK(PetscPrintf(PETSC_COMM_WORLD, "%-16s hypre %3d, ours %3d, complexity %.2f\n", name.c_str(),
                     static_cast<int>(of_hypre), static_cast<int>(actual.iterations),
                     static_cast<double>(operator_complexity(ours))));
    }
  }
  EXPECT_LE(actual.iterations, most);
}

TEST(Classical, TakesAtMostTwiceHypresIterations) {
  const PetscInt edge = runs_large_tests() ? 200 : 40;
  expect_like_hypre("Poisson", Diffusion{edge}.matrix(), 10, "-ksp_type cg");
  expect_like_hypre("anisotropy", Diffusion{edge, 1e-3F}.matrix(), 10, "-ksp_type cg");
  expect_like_hypre("jumps", Diffusion{edge, 1, by_precision(1e6, 1e2)}.matrix(), 12, "-ksp_type cg");
  expect_like_hypre("convection", Diffusion{edge, 1, 1, 2}.matrix(), 14);
  expect_like_hypre("fast convection", Diffusion{edge, 1, 1, 100}.matrix(), 20);
  expect_like_hypre("Neumann", Diffusion{edge, 1, 1, 0, 0, true}.matrix(), 12, "-ksp_type cg");
  expect_like_hypre("poor partition", Diffusion{edge, 1, 1, 0, 0, false, true}.matrix(), 10, "-ksp_type cg");
  expect_like_hypre("P2 elements", quadratic_elements(edge / 2), 14, "-ksp_type cg");
}

TEST(Classical, IsPetscsCycleOverItsLevels) {
  const auto A = Grid{24, 0.3F, 0.01F, false, true, 2}.matrix();
  const auto b = wavy_vector(A);
  for (const char *options :
       {"", "-pc_shellgraphamg_unknowns 1", "-pc_shellgraphamg_nodal", "-pc_shellgraphamg_aggressive_levels 1",
        "-pc_shellgraphamg_nodal -pc_shellgraphamg_aggressive_levels 2 -pc_shellgraphamg_coarse_size 10",
        "-pc_shellgraphamg_max_levels 1", "-pc_shellgraphamg_truncation 0.4 -pc_shellgraphamg_threshold 0.6",
        "-pc_mg_cycle_type w -pc_shellgraphamg_coarse_size 10", "-mg_levels_ksp_type richardson",
        "-mg_levels_pc_type sor", "-mg_levels_pc_type jacobi",
        "-mg_levels_pc_type jacobi -mg_levels_pc_jacobi_type rowl1"}) {
    SCOPED_TRACE(options);
    const auto ksp = multigrid_solver(A, classical + options);
    const Solved recorded = solve_once(ksp, b, options);
    EXPECT_EQ(recorded.counts.solves, 1);
    const Solved in_petsc = solve_once(ksp, b, "-ksp_shellgraph 0");
    EXPECT_EQ(in_petsc.counts.solves, 0);
    EXPECT_NEAR(recorded.iterations, in_petsc.iterations, 1);
    EXPECT_LE(distance(recorded.x, in_petsc.x), by_precision(1e-7, 1e-3));
  }
}

// Rows that are far from singular are left to the smoother, and so is a large coarsest level.
TEST(Classical, SmoothsALevelThatIsTooLargeToFactor) {
  for (const auto &[mass, options, levels] :
       {std::tuple(100, "", 1), std::tuple(0, "-pc_shellgraphamg_max_levels 2", 2)}) {
    const auto A = Diffusion{90, 1, 1, 0, static_cast<PetscReal>(mass)}.matrix();
    const auto ksp = multigrid_solver(A, classical + "-ksp_type cg " + options);
    EXPECT_EQ(solve_once(ksp, wavy_vector(A)).counts.solves, 1);
    EXPECT_EQ(levels_of(ksp), levels);
    EXPECT_FALSE(shows(ksp, "type: lu"));
    OK(MatScale(A, -3));
    EXPECT_EQ(solve_once(ksp, wavy_vector(A)).counts.solves, 1);
  }
}

TEST(Classical, RepeatsToTheBitAndShowsItsLevels) {
  const auto A = Diffusion{50, 0.1F, 10, 1}.matrix();
  const auto b = wavy_vector(A);
  const auto first = multigrid_solver(A, classical), second = multigrid_solver(A, classical);
  EXPECT_EQ(distance(solve_once(first, b).x, solve_once(second, b).x), 0);
  EXPECT_TRUE(is_only_on_device(level_matrix(first, levels_of(first) - 2)));
  EXPECT_TRUE(shows(first, "level " + std::to_string(levels_of(first) - 1) + ": 2500 rows, 12300 entries"));
}

TEST(Classical, CoarsensAgainOnlyOnceTheIterationsHaveGrown) {
  const auto A = Diffusion{40}.matrix();
  const auto b = wavy_vector(A);
  const auto ksp = multigrid_solver(A, classical + "-ksp_type cg");
  const PetscInt at_first = solve_once(ksp, b).iterations;
  Diffusion{40, 1.2F}.fill(A);
  const Solved slightly_changed = solve_once(ksp, b);
  EXPECT_EQ(slightly_changed.counts.records, 0);
  EXPECT_LE(slightly_changed.iterations, at_first + 2);
  Diffusion{40, 1e-4F}.fill(A);
  EXPECT_GT(solve_once(ksp, b).iterations, 3 * at_first);
  Diffusion{40, 2e-4F}.fill(A);
  EXPECT_LE(solve_once(ksp, b).iterations, at_first + 2);
}

TEST(Classical, NamesAnOptionThatIsOutOfRange) {
  const auto A = Diffusion{11}.matrix();
  for (const std::string name : {"threshold", "max_row_sum", "truncation", "max_interp_entries", "aggressive_levels",
                                 "unknowns", "max_levels", "coarse_size"}) {
    const auto ksp = multigrid_solver(A, words({classical, std::string("-pc_shellgraphamg_") + name, "-1"}));
    EXPECT_HAS(error_of([&] { return KSPSetUp(ksp); }), "-pc_shellgraphamg_" + name + " must be");
  }
}

// The device skips its work for a matrix that is assembled again with the same values, and only for that.
TEST(Gamg, TheSameValuesAgainAndOthersInTurn) {
  for (const std::string type : {"gamg", "gamg -pc_gamg_type shellgraph", "shellgraphamg"}) {
    const auto A = Diffusion{50}.matrix();
    const auto b = wavy_vector(A);
    const auto ksp = multigrid_solver(A, words({"-ksp_shellgraph -ksp_type cg -pc_type", type, tight}));
    std::map<int, Solved> first_solves;
    for (const int jump : {1, 2, 2, 2, 3, 2, 2, 3}) {
      Diffusion{50, 1, static_cast<PetscReal>(jump)}.fill(A);
      Solved solved = solve_once(ksp, b);
      EXPECT_EQ(solved.counts.solves, 1);
      EXPECT_LE(relative_residual(A, b, solved.x), by_precision(1e-6, 1e-2)) << type;
      if (const auto first = first_solves.find(jump); first != first_solves.end()) {
        EXPECT_LE(distance(solved.x, first->second.x), by_precision(1e-11, 1e-4)) << type;
      }
      first_solves.try_emplace(jump, std::move(solved));
    }
  }
}

// Aggregates span the ranks, so it hardly matters how the rows are dealt.
TEST(Gamg, APoorPartitionKeepsTheComplexity) {
  const std::string options = "-pc_type gamg -pc_gamg_type shellgraph -shellgraph_strict -ksp_type cg " + tight;
  const auto plain = Diffusion{60}.matrix(), shuffled = Diffusion{60, 1, 1, 0, 0, false, true}.matrix();
  const auto first = multigrid_solver(plain, options), second = multigrid_solver(shuffled, options);
  EXPECT_NEAR(solve_once(first, wavy_vector(plain)).iterations, solve_once(second, wavy_vector(shuffled)).iterations,
              3);
  EXPECT_LE(operator_complexity(first), 1.5);
  EXPECT_NEAR(operator_complexity(second), operator_complexity(first), 0.05);
}

}  // namespace
