// CG within a trust region, and the optimizers that use it, against stock PETSc's.
#include <petsctao.h>

#include "support.hpp"

namespace {

class TrustRegion : public testing::Test {
 protected:
  void SetUp() override {
    if (PetscDefined(USE_COMPLEX)) GTEST_SKIP() << "Trust region methods need real numbers";
  }
};

const std::vector<std::string> region_methods{"cg", "stcg", "nash", "stcg -ksp_cg_dtype preconditioned",
                                              "nash -ksp_cg_dtype preconditioned"};

void expect_same_value(const SolverPair &pair, PetscErrorCode (*getter)(KSP, PetscReal *)) {
  PetscReal expected = 0, actual = 0;
  OK(getter(pair.stock, &expected));
  OK(getter(pair.ours, &actual));
  EXPECT_NEAR(actual, expected, pair.tolerance * std::abs(expected));
}

void expect_same_length_and_objective(const SolverPair &pair) {
  KSPType type = nullptr;
  OK(KSPGetType(pair.ours, &type));
  expect_same_value(pair, KSPCGGetObjFcn);
  if (std::string(type) != KSPCG) expect_same_value(pair, KSPCGGetNormD);
}

ShellGraphCounters expect_same_step(SolverPair &pair, Vec b, PetscReal radius) {
  SCOPED_TRACE("radius " + std::to_string(radius));
  pair.configure([&](KSP ksp) { return KSPCGSetRadius(ksp, radius); });
  const ShellGraphCounters counts = pair.expect_recorded(b);
  PetscInt iterations = 0;
  OK(KSPGetIterationNumber(pair.stock, &iterations));
  if (pair.last.reason != KSP_CONVERGED_RTOL) {
    EXPECT_EQ(pair.last.iterations, iterations);
  }
  expect_same_length_and_objective(pair);
  return counts;
}

TEST_F(TrustRegion, EachRadiusUsesTheSameProgram) {
  const auto A = Grid{}.matrix();
  const auto b = wavy_vector(A);
  for (const std::string &method : region_methods) {
    for (const char *variant : {"jacobi", "bjacobi -ksp_norm_type preconditioned", "none -ksp_norm_type natural",
                                "jacobi -ksp_norm_type none -ksp_max_it 7", "jacobi -ksp_initial_guess_nonzero"}) {
      SCOPED_TRACE(method + " " + variant);
      SolverPair pair(A, "-ksp_type " + method + " -pc_type " + variant);
      expect_same_step(pair, b, 3.5);
      EXPECT_EQ(pair.last.reason, KSP_CONVERGED_STEP_LENGTH);
      for (const PetscReal radius : {4.5, 5.5, 1e3}) EXPECT_EQ(expect_same_step(pair, b, radius).records, 0);
      EXPECT_NE(pair.last.reason, KSP_CONVERGED_STEP_LENGTH);
      if (method != "cg") expect_same_step(pair, b, 0);
    }
  }
}

TEST_F(TrustRegion, NegativeCurvature) {
  for (const PetscReal shift : {-1.5, -20.0}) {
    const auto A = Grid{12, 0, shift}.matrix();
    const auto b = wavy_vector(A);
    for (const std::string &method : region_methods) {
      for (const std::string accepts : {"0", "1"}) {
        SCOPED_TRACE(method + ", shift " + std::to_string(shift));
        SolverPair pair(A, words({"-pc_type none -ksp_type", method, "-ksp_converged_neg_curve", accepts}));
        expect_same_step(pair, b, 1e3);
        if (method == "cg" && shift == -20) continue;  // CG solves a negative definite system.
        EXPECT_EQ(pair.last.reason, accepts == "1" ? KSP_CONVERGED_NEG_CURVE : KSP_DIVERGED_INDEFINITE_MAT);
        expect_same_step(pair, b, 0);
      }
    }
  }
}

TEST_F(TrustRegion, AUselessFirstDirectionGivesAStepAlongTheGradient) {
  const auto A = Grid{}.matrix(), negative = Grid{12, 0, -20}.matrix();
  const auto b = wavy_vector(A), zero = copy_of(b);
  OK(VecZeroEntries(zero));
  for (const std::string method : {"stcg", "nash"}) {
    SolverPair indefinite(A, "-pc_type jacobi -ksp_type " + method, negative);
    SolverPair solved(A, "-pc_type jacobi -ksp_type " + method);
    for (const PetscReal radius : {0.0, 1.0, 1e3}) {
      expect_same_step(indefinite, b, radius);
      EXPECT_EQ(indefinite.last.reason, KSP_DIVERGED_INDEFINITE_PC);
      expect_same_step(solved, zero, radius);
    }
  }
}

TEST_F(TrustRegion, LimitsOnIterations) {
  const auto A = Grid{4}.matrix();
  const auto b = wavy_vector(A);
  for (const char *limit : {"-ksp_max_it 2", "-ksp_atol 1e3", "-ksp_min_it 3 -ksp_atol 1e3", "-ksp_norm_type none"}) {
    SolverPair pair(A, std::string("-pc_type none -ksp_type stcg ") + limit);
    expect_same_step(pair, b, 1e3);
  }
}

TEST_F(TrustRegion, CgStopsAtAnObjectiveTarget) {
  const auto A = Grid{}.matrix();
  const auto b = wavy_vector(A);
  SolverPair pair(A, "-ksp_type cg -pc_type jacobi");
  PetscReal lowest = 0;
  pair.expect_recorded(b);
  OK(KSPCGGetObjFcn(pair.stock, &lowest));
  pair.configure([&](KSP ksp) { return KSPCGSetObjectiveTarget(ksp, 0.99 * lowest); });
  expect_same_step(pair, b, 0);
  EXPECT_EQ(pair.last.reason, KSP_CONVERGED_ATOL);
}

TEST_F(TrustRegion, AMonitorOnTheHostSeesTheObjective) {
  const auto A = Grid{8}.matrix();
  const auto keep = [](KSP ksp, PetscInt, PetscReal, void *values) {
    return KSPCGGetObjFcn(ksp, &static_cast<std::vector<PetscReal> *>(values)->emplace_back());
  };
  for (const std::string method : {"cg", "stcg", "stcg -ksp_atol 1e3"}) {
    SolverPair pair(A, "-pc_type jacobi -ksp_max_it 5 -ksp_type " + method);
    std::vector<PetscReal> expected, seen;
    pair.configure([](KSP ksp) { return KSPCGSetRadius(ksp, 1e3); });
    OK(KSPMonitorSet(pair.stock, keep, &expected, nullptr));
    OK(KSPMonitorSet(pair.ours, keep, &seen, nullptr));
    EXPECT_EQ(pair.expect_agreement(wavy_vector(A)).solves, 1);
    ASSERT_EQ(seen.size(), expected.size());
    for (std::size_t k = 0; k < seen.size(); ++k) EXPECT_NEAR(seen[k], expected[k], -pair.tolerance * expected.back());
  }
}

TEST_F(TrustRegion, AsAnInnerSolve) {
  const auto A = Grid{}.matrix();
  SolverPair pair(A,
                  "-ksp_type fgmres -ksp_max_it 4 -pc_type ksp -ksp_ksp_type stcg -ksp_ksp_cg_radius 0.3 "
                  "-ksp_ksp_max_it 5 -ksp_pc_type jacobi");
  pair.expect_recorded(wavy_vector(A));
  SolverPair inner(A, "");
  for (auto [outer, place] : {std::pair(&pair.stock, &inner.stock), std::pair(&pair.ours, &inner.ours)}) {
    OK(PCKSPGetKSP(pc_of(*outer), place->out()));
    OK(PetscObjectReference(place->object()));
  }
  expect_same_length_and_objective(inner);
}

// (x, A x) / 2 + sum(x^4) / 4 - (b, x), which is not convex if A is indefinite.
struct Quartic {
  Own<Mat> A = Grid{12, 0, -1}.matrix();
  Own<Vec> b = wavy_vector(A), work = copy_of(b);

  static PetscErrorCode evaluate(Tao /*tao*/, Vec x, PetscReal *value, Vec gradient, void *context) {
    const auto &[A, b, work] = *static_cast<Quartic *>(context);
    PetscReal quadratic = 0, quartic = 0, linear = 0;
    OK(MatMult(A, x, gradient));
    OK(VecPointwiseMult(work, x, x));
    OK(VecPointwiseMult(work, work, x));
    OK(VecDotRealPart(x, gradient, &quadratic));
    OK(VecDotRealPart(x, work, &quartic));
    OK(VecDotRealPart(x, b, &linear));
    *value = quadratic / 2 + quartic / 4 - linear;
    return VecAXPBYPCZ(gradient, 1, -1, 1, work, b);
  }

  static PetscErrorCode form_hessian(Tao /*tao*/, Vec x, Mat H, Mat /*P*/, void *context) {
    const auto &[A, b, work] = *static_cast<Quartic *>(context);
    OK(MatCopy(A, H, SAME_NONZERO_PATTERN));
    OK(VecPointwiseMult(work, x, x));
    OK(VecScale(work, 3));
    return MatDiagonalSet(H, work, ADD_VALUES);
  }

  // Gives the numbers of Newton and of Krylov iterations.
  std::pair<PetscInt, PetscInt> minimize(Vec x, const std::string &options) {
    const ScopedOptions scoped(options);
    Own<Tao> tao;
    Own<Mat> H;
    std::pair<PetscInt, PetscInt> iterations;
    OK(MatDuplicate(A, MAT_COPY_VALUES, H.out()));
    OK(TaoCreate(PETSC_COMM_WORLD, tao.out()));
    OK(TaoSetSolution(tao, x));
    OK(TaoSetObjectiveAndGradient(tao, nullptr, evaluate, this));
    OK(TaoSetHessian(tao, H, H, form_hessian, this));
    OK(TaoSetFromOptions(tao));
    OK(TaoSolve(tao));
    OK(TaoGetIterationNumber(tao, &iterations.first));
    OK(TaoGetLinearSolveIterations(tao, &iterations.second));
    return iterations;
  }
};

TEST_F(TrustRegion, TheNewtonMethodsOfTaoNeedNoHostStep) {
  Quartic problem;
  for (const std::string type : {"nls", "ntr"}) {
    for (const std::string pc : {"bjacobi", "jacobi", "none", "lmvm"}) {
      const std::string prefix = "-tao_" + type;
      const std::string options =
          words({"-tao_gatol 1e-2 -tao_type", type, prefix + "_ksp_rtol 1e-2", prefix + "_pc_type", pc});
      SCOPED_TRACE(options);
      const auto expected = wavy_vector(problem.A, 2), x = copy_of(expected);
      const auto iterations = problem.minimize(expected, options);
      const Counted counted;
      EXPECT_EQ(problem.minimize(x, words({options, prefix + "_ksp_shellgraph"})), iterations);
      EXPECT_GT(counted.since().solves, 2);
      EXPECT_EQ(counted.since().stock_solves, 0);
      EXPECT_EQ(counted.since().host_steps > 0, pc == "lmvm");
      EXPECT_LT(distance(x, expected), by_precision(1e-6, 1e-2));
    }
  }
}

}  // namespace
