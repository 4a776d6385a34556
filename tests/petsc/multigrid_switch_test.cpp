// -shellgraph_multigrid: the plugin's multigrid stands in for BoomerAMG, GAMG and ML, and loses no solve.
#include <petsc/private/pcimpl.h>

#include "elliptic.hpp"

namespace {

const std::string with_switch =
    is_single ? "-shellgraph_multigrid -ksp_rtol 1e-4 " : "-shellgraph_multigrid -ksp_rtol 1e-8 ";

// A package under ML's name, which counts its set-ups and solves all but exactly.
struct MockPackage {
  static inline int set_ups = 0;

  static PetscErrorCode set_up(PC pc) {
    Own<KSP> &solver = *static_cast<Own<KSP> *>(pc->data);
    ++set_ups;
    OK(KSPCreate(PETSC_COMM_WORLD, solver.out()));
    OK(KSPSetOptionsPrefix(solver, "mock_"));
    OK(KSPSetOperators(solver, pc->pmat, pc->pmat));
    OK(KSPSetType(solver, KSPPREONLY));
    OK(PCSetType(pc_of(solver), PCREDUNDANT));
    return KSPSetUp(solver);
  }
  static PetscErrorCode construct(PC pc) {
    pc->data = new Own<KSP>();
    pc->ops->setup = set_up;
    pc->ops->apply = [](PC self, Vec x, Vec y) { return KSPSolve(*static_cast<Own<KSP> *>(self->data), x, y); };
    pc->ops->destroy = [](PC self) {
      delete static_cast<Own<KSP> *>(std::exchange(self->data, nullptr));
      return PETSC_SUCCESS;
    };
    return PETSC_SUCCESS;
  }
};

class MultigridSwitch : public testing::Test {
  void SetUp() override { OK(PCRegister(PCML, MockPackage::construct)); }
};

std::vector<std::string> packages() {
  if (has_hypre()) return {PCGAMG, PCML, PCHYPRE};
  return {PCGAMG, PCML};
}

Solved expect_stand_in(KSP ksp, Mat A, Vec b, const std::string &options = "") {
  Solved solved = solve_once(ksp, b, options);
  EXPECT_EQ(solved.counts.solves, 1);
  EXPECT_EQ(solved.counts.host_steps + solved.counts.stock_solves, 0);
  EXPECT_LE(relative_residual(A, b, solved.x), by_precision(1e-5, 1e-2));
  return solved;
}

bool has_plugins_levels(KSP ksp) { return shows(ksp, "shellgraphlevel"); }

TEST_F(MultigridSwitch, ServesATypeFromAnOptionOrFromCode) {
  for (const std::string &type : packages()) {
    for (const bool is_in_code : {false, true}) {
      SCOPED_TRACE(type);
      const auto A = Diffusion{}.matrix();
      const auto b = wavy_vector(A);
      const auto ksp = multigrid_solver(A, is_in_code ? with_switch : words({with_switch, "-pc_type", type}));
      if (is_in_code) OK(PCSetType(pc_of(ksp), type.c_str()));
      MockPackage::set_ups = 0;
      EXPECT_LE(expect_stand_in(ksp, A, b).iterations, 16);
      EXPECT_TRUE(has_plugins_levels(ksp));
      Diffusion{40, 1.1F}.fill(A);
      EXPECT_EQ(expect_stand_in(ksp, A, b).counts.records, 0);
      Diffusion{40, 1.1F}.fill(A);
      expect_stand_in(ksp, A, b);
      EXPECT_EQ(MockPackage::set_ups, 0);
      PCType kept = nullptr;
      OK(PCGetType(pc_of(ksp), &kept));
      EXPECT_EQ(kept, type);
    }
  }
}

TEST_F(MultigridSwitch, IsNeverOnUnasked) {
  const auto A = Diffusion{}.matrix();
  for (const std::string &type : packages()) {
    const auto ksp = multigrid_solver(A, "-ksp_shellgraph -pc_type " + type);
    solve_once(ksp, wavy_vector(A));
    EXPECT_FALSE(has_plugins_levels(ksp)) << type;
  }
}

TEST_F(MultigridSwitch, ServesAnyDepthOfTheTree) {
  const auto A = Grid{30, 0, 0.01F, false, false, 2}.matrix();
  const auto b = wavy_vector(A);
  for (const std::string &type : packages()) {
    for (const std::string &tree :
         {"-pc_type fieldsplit -fieldsplit_pc_type " + type,
          "-ksp_type fgmres -pc_type fieldsplit -pc_fieldsplit_type schur -pc_fieldsplit_schur_precondition selfp "
          "-fieldsplit_1_ksp_type preonly -fieldsplit_1_pc_use_amat 0 -fieldsplit_pc_type " +
              type,
          "-ksp_type fgmres -pc_type ksp -ksp_ksp_type cg -ksp_ksp_rtol 1e-2 -ksp_pc_type " + type,
          "-ksp_type richardson -pc_type " + type}) {
      SCOPED_TRACE(tree);
      const auto ksp = multigrid_solver(A, words({with_switch, "-ksp_shellgraph", tree}));
      expect_stand_in(ksp, A, b, with_switch + tree);
      EXPECT_TRUE(has_plugins_levels(ksp));
    }
  }
}

TEST_F(MultigridSwitch, FollowsLaggingAndAnotherMatrix) {
  for (const std::string &type : packages()) {
    SCOPED_TRACE(type);
    const auto A = Diffusion{}.matrix(), larger = Diffusion{45}.matrix();
    const auto ksp = multigrid_solver(A, words({with_switch, "-pc_type", type}));
    expect_stand_in(ksp, A, wavy_vector(A));
    // Old levels diverge on so different a matrix, and the solve gets new ones.
    OK(KSPSetReusePreconditioner(ksp, PETSC_TRUE));
    Diffusion{40, 1, 1000}.fill(A);
    expect_stand_in(ksp, A, wavy_vector(A));
    OK(KSPReset(ksp));
    OK(KSPSetOperators(ksp, larger, larger));
    expect_stand_in(ksp, larger, wavy_vector(larger));
  }
}

TEST_F(MultigridSwitch, ThePackageIsSetUpWhenPetscAppliesIt) {
  const auto A = Diffusion{}.matrix();
  const auto b = wavy_vector(A), x = copy_of(b);
  const auto ksp = multigrid_solver(A, with_switch + "-pc_type ml");
  MockPackage::set_ups = 0;
  expect_stand_in(ksp, A, b);
  OK(PCApply(pc_of(ksp), b, x));
  EXPECT_EQ(MockPackage::set_ups, 1);
  EXPECT_LE(relative_residual(A, b, x), by_precision(1e-10, 1e-3));
  expect_stand_in(ksp, A, b);
}

// No multigrid suits a matrix that is this indefinite, but the mock does.
TEST_F(MultigridSwitch, AFailedSolveStartsAgainFromItsGuess) {
  const auto A = Diffusion{40, 1, 1, 0, -2.9F}.matrix();
  const auto b = wavy_vector(A);
  for (const std::string tree :
       {"-pc_type ml", "-pc_type ml -ksp_type cg", "-pc_type ml -ksp_max_it 4",
        "-ksp_type fgmres -pc_type ksp -ksp_ksp_type cg -ksp_pc_type ml -ksp_ksp_error_if_not_converged"}) {
    SCOPED_TRACE(tree);
    const std::string options = words({with_switch, "-ksp_initial_guess_nonzero -ksp_error_if_not_converged", tree});
    const ScopedOptions scoped(options);
    const auto ksp = multigrid_solver(A, "-ksp_shellgraph");
    MockPackage::set_ups = 0;
    std::vector<PetscReal> history(1000);
    OK(KSPSetResidualHistory(ksp, history.data(), 1000, PETSC_TRUE));
    const Solved first = solve_once(ksp, b);
    const PetscReal first_norm = history[0];
    EXPECT_EQ(MockPackage::set_ups, 1);
    EXPECT_EQ(first.counts.solves, 1);
    EXPECT_LE(first.iterations, 2);
    EXPECT_LE(relative_residual(A, b, first.x), by_precision(1e-7, 1e-2));
    EXPECT_FALSE(has_plugins_levels(ksp));
    EXPECT_EQ(distance(solve_once(ksp, b).x, first.x), 0);
    EXPECT_EQ(history[0], first_norm);
  }
}

TEST_F(MultigridSwitch, GamgTakesOverWithItsOwnLevels) {
  const auto A = Diffusion{}.matrix();
  const auto b = wavy_vector(A), x = copy_of(b), expected = copy_of(b);
  const std::string options = "-pc_type gamg -ksp_max_it 2 -ksp_rtol 1e-12 ";
  const auto ours = multigrid_solver(A, options + "-shellgraph_multigrid"),
             stock = multigrid_solver(A, options + "-ksp_shellgraph 0");
  OK(KSPSolve(ours, b, x));
  OK(KSPSolve(stock, b, expected));
  EXPECT_EQ(reason_of(ours), reason_of(stock));
  EXPECT_FALSE(has_plugins_levels(ours));
  EXPECT_LE(distance(x, expected), 0.05);
}

// The preconditioning matrix is tiny on a part of the grid, so the preconditioned norm sees nothing but that part.
TEST_F(MultigridSwitch, ThePreconditionedNormAloneIsNotBelieved) {
  const auto A = Diffusion{40, 1, 1, 0, 1}.matrix(), P = Diffusion{40, 1, 1, 0, 1}.matrix();
  const auto b = wavy_vector(A), scales = copy_of(b);
  OK(VecSet(scales, 1));
  OK(VecSetValue(scales, 0, by_precision(1e-9, 1e-5), INSERT_VALUES));
  OK(VecAssemblyBegin(scales));
  OK(VecAssemblyEnd(scales));
  OK(MatDiagonalScale(P, scales, scales));
  const std::string options = "-ksp_rtol 1e-4 -pc_type gamg ";
  const auto unchecked = multigrid_solver(A, options + "-pc_gamg_type shellgraph"),
             checked = multigrid_solver(A, options + "-shellgraph_multigrid");
  for (KSP ksp : {KSP(unchecked), KSP(checked)}) OK(KSPSetOperators(ksp, A, P));
  EXPECT_GT(relative_residual(A, b, solve_once(unchecked, b).x), 0.1);
  const Solved solved = solve_once(checked, b);
  EXPECT_TRUE(!has_plugins_levels(checked) || relative_residual(A, b, solved.x) <= 0.01);
}

TEST_F(MultigridSwitch, TooLittleMemoryLeavesItToThePackage) {
  const auto A = Diffusion{}.matrix();
  for (const std::string &type : packages()) {
    const auto ksp = multigrid_solver(A, words({with_switch, "-pc_type", type}));
    empty_cache();
    solve_once(ksp, wavy_vector(A), "-shellgraph_memory_limit " + std::to_string(plugin_memory() + 100000));
    EXPECT_FALSE(has_plugins_levels(ksp)) << type;
  }
}

TEST_F(MultigridSwitch, BoomerAmgsOptionsCarryOver) {
  if (!has_hypre()) GTEST_SKIP() << "PETSc has no hypre for these objects";
  const auto A = Grid{30, 0, 0.01F, false, false, 2}.matrix();
  const auto b = wavy_vector(A);
  const std::string hypre = with_switch + "-pc_type hypre -pc_hypre_boomeramg_";
  for (const auto &[options, shown] :
       {std::pair("strong_threshold 0.7", "threshold 0.7"), std::pair("max_row_sum 0.5", "max row sum 0.5"),
        std::pair("nodal_coarsen 1", "PMIS by node"), std::pair("agg_nl 1", "1 aggressive levels"),
        std::pair("max_levels 2", "levels=2"), std::pair("P_max 3", "at most 3 entries"),
        std::pair("cycle_type W", "cycles=w"), std::pair("max_iter 2", "type: richardson"),
        std::pair("coarsen_type HMIS", "PMIS by unknown")}) {
    SCOPED_TRACE(options);
    const auto ksp = multigrid_solver(A, hypre + options);
    expect_stand_in(ksp, A, b);
    EXPECT_TRUE(shows(ksp, shown));
  }
  const auto scalar = Diffusion{}.matrix();
  const auto other_b = wavy_vector(scalar);
  const auto as_solver =
      multigrid_solver(scalar, hypre + "max_iter 100 -pc_hypre_boomeramg_tol 1e-7 -ksp_type preonly");
  EXPECT_LE(relative_residual(scalar, other_b, expect_stand_in(as_solver, scalar, other_b).x), 1e-7);
}

TEST_F(MultigridSwitch, HypresOtherMethodsStayHypres) {
  if (!has_hypre()) GTEST_SKIP() << "PETSc has no hypre for these objects";
  const auto A = Diffusion{}.matrix();
  const auto b = wavy_vector(A);
  for (const std::string method :
       {"-pc_hypre_type parasails",
        "-pc_hypre_boomeramg_restriction_type 1 -pc_hypre_boomeramg_prerelax A -pc_hypre_boomeramg_postrelax F"}) {
    const std::string options = words({with_switch, "-ksp_shellgraph -pc_type hypre", method});
    const Solved ours = solve_once(multigrid_solver(A, options), b);
    EXPECT_GT(ours.counts.host_steps, 0);
    EXPECT_NEAR(ours.iterations, solve_once(multigrid_solver(A, options), b, "-ksp_shellgraph 0").iterations, 1);
  }
}

}  // namespace
