// Each solver's tree, times and hint, and the comparison with PETSc.
#include <algorithm>
#include <set>

#include "support.hpp"

namespace {

Own<KSP> solver_with(Mat A, const std::string &prefix) {
  Own<KSP> ksp;
  OK(KSPCreate(PETSC_COMM_WORLD, ksp.out()));
  OK(KSPSetOptionsPrefix(ksp, prefix.c_str()));
  OK(KSPSetOperators(ksp, A, A));
  OK(KSPSetFromOptions(ksp));
  return ksp;
}

Own<Vec> solution_of(KSP ksp, Vec b) {
  Own<Vec> x = copy_of(b);
  OK(KSPSolve(ksp, b, x));
  return x;
}

// From the first line that has `start`, up to the next that has `end`.
std::string part_of(const std::string &text, const std::string &start, const std::string &end) {
  const std::size_t first = text.find(start);
  return first == std::string::npos ? "" : text.substr(first, text.find(end, first + 1) - first);
}

std::string view_of_solver(const std::string &prefix) {
  return part_of(text_of(ShellGraphView), "shellgraph: solver " + prefix, "shellgraph: solver ");
}

std::string json_of_solver(const std::string &prefix) {
  const char *json = nullptr;
  OK(ShellGraphGetReport(&json));
  return part_of(json, R"({"prefix": ")" + prefix, R"({"prefix")");
}

double seconds_in(const std::string &json, const std::string &key) {
  return std::stod(part_of(part_of(json, "\"seconds\"", "}"), '"' + key, ",").substr(key.size() + 3));
}

PetscErrorCode slow_copy(PC /*pc*/, Vec x, Vec y) {
  OK(PetscSleep(0.02));
  return VecCopy(x, y);
}

PetscErrorCode slow_set_up(PC /*pc*/) { return PetscSleep(0.05); }

// Runs a program that sets its solver in code, and again with the hint that it has got. Gives what that run counted.
ShellGraphCounters follow_hint(const std::string &prefix, const std::function<void(KSP, Mat)> &program) {
  const auto run = [&] {
    const auto A = Grid{46, 0, 2}.matrix(MATAIJ);  // Smaller problems get no hints.
    OK(MatShellGraphEnable(A));
    Own<KSP> ksp;
    OK(KSPCreate(PETSC_COMM_WORLD, ksp.out()));
    OK(KSPSetOptionsPrefix(ksp, prefix.c_str()));
    OK(KSPSetOperators(ksp, A, A));
    OK(PCSetType(pc_of(ksp), PCJACOBI));
    program(ksp, A);
    EXPECT_GT(reason_of(ksp), 0) << prefix;
  };
  run();
  const std::string start = R"("option": ")";
  std::string hint = part_of(json_of_solver(prefix), start, "\",");
  hint.resize(200);  // Times differ from rank to rank, and the view is the first's.
  MPI_Bcast(hint.data(), static_cast<int>(hint.size()), MPI_CHAR, 0, PETSC_COMM_WORLD);
  EXPECT_EQ(hint.rfind(start, 0), 0) << json_of_solver(prefix);
  const ScopedOptions options(hint.c_str() + start.size());
  const Counted counted;
  run();
  return counted.since();
}

void solve_and_check(KSP ksp, Mat A) {
  const auto b = wavy_vector(A), product = copy_of(b);
  OK(MatMult(A, solution_of(ksp, b), product));
  EXPECT_LT(distance(product, b), 1e-2);
}

}  // namespace

TEST(Report, ShowsTheTreeWithItsHostSteps) {
  const ScopedOptions options(
      "-tree_ksp_shellgraph -tree_ksp_type fgmres -tree_pc_type composite -tree_pc_composite_pcs ksp,kaczmarz "
      "-tree_sub_0_ksp_ksp_type cg -tree_sub_0_ksp_pc_type jacobi -tree_ksp_max_it 3");
  const auto A = Grid{}.matrix(MATAIJ);
  const auto ksp = solver_with(A, "tree_");
  for (int k = 0; k < 2; ++k) solution_of(ksp, wavy_vector(A));
  const std::string view = view_of_solver("tree_");
  EXPECT_HAS(view, "solver tree_: 2 recorded, 0 left to PETSc\n");
  EXPECT_HAS(view,
             "shellgraph:   KSP fgmres (tree_): recorded\n"
             "shellgraph:     PC composite (tree_): recorded\n"
             "shellgraph:       PC ksp (tree_sub_0_): recorded\n"
             "shellgraph:         KSP cg (tree_sub_0_ksp_): recorded\n"
             "shellgraph:           PC jacobi (tree_sub_0_ksp_): recorded\n"
             "shellgraph:       PC kaczmarz (tree_sub_1_): on the host: this type is not recorded\n");
  EXPECT_HAS(json_of_solver("tree_"),
             R"json({"name": "PC kaczmarz (tree_sub_1_)", "count": 1, "host_step": "PC kacz)json");

  OK(PCSetType(pc_of(ksp), PCJACOBI));
  solution_of(ksp, wavy_vector(A));
  EXPECT_HAS(view_of_solver("tree_"), "shellgraph:     PC jacobi (tree_): recorded\n");
  EXPECT_EQ(view_of_solver("tree_").find("on the host"), std::string::npos);
}

TEST(Report, ShowsEqualBlocksOnce) {
  const ScopedOptions options(
      "-blocks_ksp_shellgraph -blocks_pc_type bjacobi -blocks_pc_bjacobi_local_blocks 3 -blocks_sub_ksp_type cg "
      "-blocks_ksp_max_it 2");
  const auto A = Grid{}.matrix(MATAIJ);
  solution_of(solver_with(A, "blocks_"), wavy_vector(A));
  EXPECT_HAS(view_of_solver("blocks_"), "KSP cg (blocks_sub_), 3 times: recorded\n");
}

TEST(Report, KeepsSetUpsAndHostStepsApartFromSolves) {
  const ScopedOptions options("-slow_ksp_shellgraph -slow_ksp_type richardson -slow_pc_type shell -slow_ksp_max_it 2");
  const auto A = Grid{}.matrix(MATAIJ);
  const auto ksp = solver_with(A, "slow_");
  OK(PCShellSetApply(pc_of(ksp), slow_copy));
  OK(PCShellSetSetUp(pc_of(ksp), slow_set_up));
  const double start = MPI_Wtime();
  solution_of(ksp, wavy_vector(A));
  const double all = MPI_Wtime() - start;
  const std::string json = json_of_solver("slow_");
  EXPECT_GE(seconds_in(json, "set_up"), 0.049);
  EXPECT_GE(seconds_in(json, "host_steps"), 0.039);
  double sum = 0;
  for (const char *key : {"set_up", "recording", "solves", "host_steps", "stock_solves"}) sum += seconds_in(json, key);
  EXPECT_LE(sum, all);
  EXPECT_EQ(seconds_in(json, "stock_solves"), 0);
}

// Inside SNES, the options are read before there is a matrix to choose the type by.
TEST(Report, CountsTheSetUpOfADefaultPreconditioner) {
  const auto A = Grid{300}.matrix(MATAIJ);
  const ScopedOptions options("-default_ksp_shellgraph -default_ksp_max_it 1");
  Own<KSP> ksp;
  OK(KSPCreate(PETSC_COMM_WORLD, ksp.out()));
  OK(KSPSetOptionsPrefix(ksp, "default_"));
  OK(KSPSetFromOptions(ksp));
  OK(KSPSetOperators(ksp, A, A));
  const double start = MPI_Wtime();
  OK(KSPSetUp(ksp));
  OK(KSPSetUpOnBlocks(ksp));
  const double waited = MPI_Wtime() - start;
  solution_of(ksp, wavy_vector(A));
  EXPECT_GT(seconds_in(json_of_solver("default_"), "set_up"), waited / 10);
  PCType chosen = nullptr, stocks = nullptr;
  const Own<KSP> stock = solver_with(A, "stock_");
  OK(PCGetType(pc_of(ksp), &chosen));
  OK(PCGetType(pc_of(stock), &stocks));
  EXPECT_STREQ(chosen, stocks);
}

TEST(Report, SuggestsARecordedMethod) {
  const ScopedOptions options("-other_ksp_shellgraph -other_ksp_type lgmres -other_pc_type shell -other_ksp_rtol 0.05");
  const auto A = Grid{}.matrix(MATAIJ);
  const auto ksp = solver_with(A, "other_");
  OK(PCShellSetApply(pc_of(ksp), slow_copy));
  solution_of(ksp, wavy_vector(A));
  const std::string view = view_of_solver("other_");
  EXPECT_HAS(view, "0 recorded, 1 left to PETSc\n");
  EXPECT_HAS(view, "left to PETSc: KSP lgmres (other_): this method is not recorded\n");
  EXPECT_HAS(view, "; try -other_shellgraph_replace lgmres:gmres\n");
  EXPECT_HAS(json_of_solver("other_"), R"("tree": null, "hint": {"option": "-other_shellgraph_replace lgmres:gmres")");
}

TEST(Report, SuggestsMultigridOnceForBoomerAmgAndNeverForAms) {
  // Few builds have hypre, so a shell takes its name. The method is the start of the prefix.
  PetscErrorCode (*const method_of)(PC, const char **) = [](PC pc, const char **method) {
    const char *prefix = nullptr;
    OK(PCGetOptionsPrefix(pc, &prefix));
    *method = prefix[0] == 'a' ? "ams" : "boomeramg";
    return PETSC_SUCCESS;
  };
  const auto A = Grid{}.matrix(MATAIJ);
  OK(MatZeroEntries(A));
  OK(MatShift(A, 2));
  OK(MatShellGraphEnable(A));
  for (const std::string prefix : {"ams_", "boomeramg_", "boomeramg_again_"}) {
    const auto ksp = solver_with(A, prefix);
    PC pc = pc_of(ksp);
    OK(PCSetType(pc, PCSHELL));
    OK(PCShellSetApply(pc, [](PC same, Vec x, Vec y) {
      OK(slow_set_up(same));
      return slow_copy(same, x, y);
    }));
    if (prefix != "ams_") OK(PCSetOptionsPrefix(pc, "boomeramg_"));
    OK(PetscObjectChangeTypeName(reinterpret_cast<PetscObject>(pc), "hypre"));
    OK(PetscObjectComposeFunction(reinterpret_cast<PetscObject>(pc), "PCHYPREGetType_C", method_of));
    solution_of(ksp, wavy_vector(A));
  }
  EXPECT_HAS(view_of_solver("ams_"), "this type is not recorded (hypre's ams)");
  EXPECT_HAS(json_of_solver("ams_"), R"("hint": null)");
  for (const char *prefix : {"boomeramg_\"", "boomeramg_again_"})
    EXPECT_HAS(json_of_solver(prefix), "-shellgraph_multigrid");
  // The one line may be under a solver of an earlier test.
  const std::string view = text_of(ShellGraphView), hint = "; try -shellgraph_multigrid\n";
  EXPECT_HAS(view, hint);
  EXPECT_EQ(view.find(hint), view.rfind(hint));
}

TEST(Report, TheHintsForMethodsWorkInCode) {
  const std::set<std::string> only_real{"dgmres", "ibcgs", "pipefgmres", "pipegcr", "pipefcg"};
  for (const std::string type : {"groppcg", "pipecg2",    "pipecgrr", "pipelcg", "pipeprcg", "dgmres", "lgmres",
                                 "pgmres",  "lcd",        "bicg",     "ibcgs",   "pipebcgs", "qmrcgs", "fbcgs",
                                 "fbcgsr",  "pipefgmres", "pipegcr",  "pipefcg", "pipecr",   "symmlq", "tcqmr"}) {
    if (PetscDefined(USE_COMPLEX) && only_real.count(type) > 0) continue;
    const auto counts = follow_hint(type + "_in_code_", [&](KSP ksp, Mat A) {
      if (type == "pipelcg") OK(KSPSetType(ksp, type.c_str()));  // It has no depth until it has read its options.
      OK(KSPSetFromOptions(ksp));
      OK(KSPSetType(ksp, type.c_str()));
      OK(KSPSetTolerances(ksp, 1e-3, PETSC_CURRENT, PETSC_CURRENT, PETSC_CURRENT));
      OK(KSPGMRESSetRestart(ksp, 17));
      OK(MatShellGraphDisable(A));  // So the solver's time is all in the solve.
      OK(KSPSetUp(ksp));
      OK(MatShellGraphEnable(A));
      solve_and_check(ksp, A);
      PetscInt restart = 0;
      if (type == "lgmres") OK(KSPGMRESGetRestart(ksp, &restart));
      EXPECT_EQ(restart, type == "lgmres" ? 17 : 0);
    });
    EXPECT_EQ(counts.solves, 1) << type;
    EXPECT_EQ(counts.stock_solves + counts.host_steps, 0) << type;
  }
}

TEST(Report, ReplacesPreconditionersAtAnyDepth) {
  const auto A = Grid{}.matrix(MATAIJ);
  for (const char *solver : {"-pc_type gasm", "-pc_type eisenstat", "-pc_type bjacobi -sub_pc_type kaczmarz",
                             "-pc_type composite -pc_composite_pcs jacobi,kaczmarz"}) {
    const ScopedOptions options(words(
        {"-ksp_shellgraph -shellgraph_strict", solver, "-shellgraph_replace gasm:asm,eisenstat:sor,kaczmarz:sor"}));
    const Counted counted;
    solve_and_check(solver_with(A, ""), A);
    EXPECT_EQ(counted.since().solves, 1) << solver;
  }
  for (const std::string bad : {"replace gasm", "replace gmres:asm", "replace lgmres:gmress", "replace", "lag 0"}) {
    const ScopedOptions options("-shellgraph_" + bad);
    const auto ksp = solver_with(A, "");
    EXPECT_HAS(error_of([&] { return KSPSetUp(ksp); }), "-shellgraph_" + bad.substr(0, 3));
  }
}

TEST(Report, TheHintToCaptureAShellWorks) {
  if (on_gpu()) GTEST_SKIP() << "The shell works on the host";
  const auto counts = follow_hint("shell_", [](KSP ksp, Mat A) {
    const auto multiply = [](Mat /*shell*/, Vec x, Vec y) {
      OK(PetscSleep(0.3));
      return VecCopy(x, y);
    };
    PetscInt rows = 0;
    Own<Mat> shell;
    OK(MatGetLocalSize(A, &rows, nullptr));
    OK(MatCreateShell(PETSC_COMM_WORLD, rows, rows, PETSC_DETERMINE, PETSC_DETERMINE, nullptr, shell.out()));
    OK(MatShellSetOperation(shell, MATOP_MULT, reinterpret_cast<void (*)()>(+multiply)));
    OK(KSPSetOperators(ksp, shell, A));
    OK(PCSetType(pc_of(ksp), PCNONE));
    solve_and_check(ksp, shell);
  });
  EXPECT_EQ(counts.solves, 1);
  EXPECT_EQ(counts.host_steps, 0);
}

TEST(Report, TheHintToLagWorksInCodeAndInsideSnes) {
  static int set_ups = 0;
  for (const bool is_like_snes : {false, true}) {
    follow_hint(is_like_snes ? "lag_snes_" : "lag_", [&](KSP ksp, Mat A) {
      set_ups = 0;
      OK(PCSetType(pc_of(ksp), PCSHELL));
      OK(PCShellSetApply(pc_of(ksp), [](PC, Vec x, Vec y) { return VecCopy(x, y); }));
      OK(PCShellSetSetUp(pc_of(ksp), [](PC) { return PetscSleep(++set_ups == 3 ? 1 : 0); }));
      OK(KSPSetTolerances(ksp, 0.5, PETSC_CURRENT, PETSC_CURRENT, PETSC_CURRENT));
      for (int step = 0; step < 4; ++step) {
        OK(MatShift(A, 1));
        if (is_like_snes) OK(KSPSetReusePreconditioner(ksp, PETSC_FALSE));
        if (is_like_snes) OK(KSPSetOperators(ksp, A, A));
        solution_of(ksp, wavy_vector(A));
      }
    });
    EXPECT_EQ(set_ups, 2);
  }
}

TEST(Report, TheHintToDeferMonitorsKeepsWhatTheySee) {
  const ScopedOptions costly_waits("-shellgraph_rate_host_step 100");
  std::vector<std::vector<PetscReal>> seen;
  const auto counts = follow_hint("monitored_", [&](KSP ksp, Mat A) {
    const auto monitor = [](KSP, PetscInt iteration, PetscReal norm, void *context) {
      auto &norms = *static_cast<std::vector<PetscReal> *>(context);
      EXPECT_EQ(iteration, norms.size());
      MPI_Barrier(PETSC_COMM_WORLD);
      norms.push_back(norm);
      return PETSC_SUCCESS;
    };
    OK(KSPMonitorSet(ksp, monitor, &seen.emplace_back(), nullptr));
    solve_and_check(ksp, A);
  });
  EXPECT_EQ(counts.solves, 1);
  EXPECT_EQ(counts.host_steps, 0);
  ASSERT_EQ(seen[1].size(), seen[0].size());
  for (std::size_t k = 0; k < seen[0].size(); ++k) EXPECT_NEAR(seen[1][k], seen[0][k], 1e3 * rounding * seen[0][0]);
}

TEST(Report, AMonitorThatBuildsTheSolutionIsNotDeferred) {
  const ScopedOptions options("-building_ksp_shellgraph -building_pc_type jacobi -shellgraph_rate_host_step 100");
  const auto A = Grid{}.matrix(MATAIJ);
  const auto ksp = solver_with(A, "building_");
  const auto monitor = [](KSP same, PetscInt, PetscReal, void *) {
    Vec x = nullptr;
    return KSPBuildSolution(same, nullptr, &x);
  };
  OK(KSPMonitorSet(ksp, monitor, nullptr, nullptr));
  const auto b = wavy_vector(A), x = solution_of(ksp, b);
  EXPECT_EQ(json_of_solver("building_").find("defer"), std::string::npos);
  const ScopedOptions deferred("-shellgraph_defer_monitors");
  EXPECT_HAS(error_of([&] { return KSPSolve(ksp, b, x); }), "-shellgraph_defer_monitors cannot be used");
}

TEST(Report, NoHintChangesAnAnswerThatHasNoTolerance) {
  const ScopedOptions options("-direct_ksp_shellgraph -direct_ksp_type preonly -direct_pc_type shell");
  const auto A = Grid{}.matrix(MATAIJ);
  const auto ksp = solver_with(A, "direct_");
  OK(PCShellSetApply(pc_of(ksp), [](PC, Vec x, Vec y) { return VecCopy(x, y); }));
  OK(PCShellSetSetUp(pc_of(ksp), slow_set_up));
  for (int step = 0; step < 4; ++step) {
    OK(MatShift(A, 1));
    solution_of(ksp, wavy_vector(A));
  }
  EXPECT_HAS(json_of_solver("direct_"), R"("hint": null)");
}

TEST(Report, ACauseNamesThePackage) {
  if (world_size() > 1 || PetscDefined(USE_COMPLEX)) GTEST_SKIP() << "The package in every build is serial and real";
  const ScopedOptions options("-package_ksp_shellgraph -package_pc_type icc -package_pc_factor_mat_solver_type bas");
  const auto A = Grid{}.matrix(MATAIJ);
  solution_of(solver_with(A, "package_"), wavy_vector(A));
  EXPECT_HAS(view_of_solver("package_"), "the factors of the package bas are not recorded");
}

TEST(Report, ATinyProblemGetsNoHint) {
  const ScopedOptions options("-tiny_ksp_shellgraph -tiny_ksp_type lgmres -tiny_pc_type none");
  const auto A = Grid{}.matrix(MATAIJ);
  const auto ksp = solver_with(A, "tiny_");
  solution_of(ksp, wavy_vector(A));
  ASSERT_GT(reason_of(ksp), 0);
  const std::string json = json_of_solver("tiny_");
  EXPECT_EQ(json.find(R"("hint": null)") != std::string::npos, seconds_in(json, "stock_solves") <= 0.1) << json;
}

TEST(Report, TellsSolversWithoutAPrefixApart) {
  const auto A = Grid{}.matrix(MATAIJ);
  OK(MatShellGraphEnable(A));
  for (const std::string type : {"pipecr", "symmlq"}) {
    const ScopedOptions options("-pc_type none -ksp_type " + type);
    solution_of(solver_with(A, ""), wavy_vector(A));
  }
  for (const std::string type : {"pipecr", "symmlq"})
    EXPECT_HAS(view_of_solver("without a prefix (" + type + ", none, "), "left to PETSc: KSP " + type);
}

TEST(Report, EscapesTextInJson) {
  const auto A = Grid{}.matrix(MATAIJ);
  OK(MatShellGraphEnable(A));
  solution_of(solver_with(A, "a\"b\\\t"), wavy_vector(A));
  EXPECT_NE(json_of_solver(R"(a\"b\\\u0009")"), "");
}

TEST(Report, AComparisonLeavesTheResultsAlone) {
  struct Seen {
    std::vector<PetscReal> norms;
    std::vector<PetscInt> counts;
    Own<Vec> x;
  };
  const auto monitor = [](KSP /*ksp*/, PetscInt /*iteration*/, PetscReal norm, void *seen) {
    static_cast<Seen *>(seen)->norms.push_back(norm);
    return PETSC_SUCCESS;
  };
  const auto test = [](KSP /*ksp*/, PetscInt iteration, PetscReal norm, KSPConvergedReason *reason, void *seen) {
    static_cast<Seen *>(seen)->norms.push_back(norm);
    *reason = iteration < 4 ? KSP_CONVERGED_ITERATING : KSP_CONVERGED_ATOL;
    return PETSC_SUCCESS;
  };
  const char *trust_region = PetscDefined(USE_COMPLEX) ? "cr -pc_type jacobi" : "stcg -pc_type jacobi";
  int variant = 0;
  for (const char *solver : {"cg -pc_type jacobi", "gmres", trust_region, "bcgs -ksp_initial_guess_nonzero"}) {
    const bool has_callbacks = ++variant % 2 == 0;
    const auto run = [&](const std::string &more) {
      const std::string prefix = "same" + std::to_string(variant) + "_";
      const ScopedOptions options(std::string("-ksp_shellgraph -ksp_type ") + solver + more);
      const auto A = Grid{}.matrix();
      const auto ksp = solver_with(A, "");
      OK(KSPSetOptionsPrefix(ksp, prefix.c_str()));
      Seen seen;
      if (has_callbacks) OK(KSPMonitorSet(ksp, monitor, &seen, nullptr));
      if (has_callbacks) OK(KSPSetConvergenceTest(ksp, test, &seen, nullptr));
      const Counted counted;
      for (int step = 0; step < 3; ++step) {
        OK(MatShift(A, 0.25));
        seen.x = solution_of(ksp, wavy_vector(A));
        OK(KSPGetResidualNorm(ksp, &seen.norms.emplace_back()));
        OK(KSPGetTotalIterations(ksp, &seen.counts.emplace_back()));
        seen.counts.push_back(reason_of(ksp));
      }
      EXPECT_EQ(counted.since().solves, 3);
      return seen;
    };
    const Seen plain = run("");
    testing::internal::CaptureStdout();
    const Seen compared = run(" -shellgraph_compare 2");
    const std::string printed = testing::internal::GetCapturedStdout();
    EXPECT_EQ(compared.norms, plain.norms) << solver;
    EXPECT_EQ(compared.counts, plain.counts) << solver;
    EXPECT_EQ(distance(compared.x, plain.x), 0) << solver;
    if (world_rank() > 0) continue;
    EXPECT_EQ(std::count(printed.begin(), printed.end(), '\n'), 2) << printed;
    EXPECT_LT(std::stod(printed.substr(printed.rfind(' '))), by_precision(1e-9, 1e-3)) << printed;
  }
  const ScopedOptions negative("-shellgraph_compare -1");
  const auto A = Grid{}.matrix();
  OK(MatShellGraphEnable(A));
  const auto ksp = solver_with(A, "");
  const auto b = wavy_vector(A), x = copy_of(b);
  EXPECT_HAS(error_of([&] { return KSPSolve(ksp, b, x); }), "-shellgraph_compare must not be negative");
}

TEST(Report, TheCheckTriesASolve) {
  PetscBool is_ready = PETSC_FALSE;
  const Counted counted;
  const std::string text = text_of([&](PetscViewer viewer) { return ShellGraphCheck(viewer, &is_ready); });
  EXPECT_HAS(text, "gives the right answer");
  EXPECT_HAS(text, has_gpu() ? "ok   GPU" : "MEND GPU");
  EXPECT_EQ(is_ready == PETSC_TRUE, text.find("MEND") == std::string::npos);
  EXPECT_EQ(counted.since().solves, 1);
}
