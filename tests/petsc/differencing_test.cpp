// MATMFFD against stock PETSc's.
#include <petscsnes.h>

#include "support.hpp"

namespace {

// F(u) = A u + u^3 - b, made of calls that are safe in a capture on one rank.
struct CubicResidual {
  explicit CubicResidual(Grid grid = {8, 0.3, 2}, MatType type = matrix_type()) : A(grid.matrix(type)) {
    OK(MatCreateMFFD(PETSC_COMM_WORLD, local_rows(), local_rows(), PETSC_DETERMINE, PETSC_DETERMINE, J.out()));
    VecType vector_type = nullptr;
    OK(VecGetType(u, &vector_type));
    OK(MatSetVecType(J, vector_type));
    OK(MatMFFDSetFunction(J, evaluate, this));
    OK(MatMFFDSetFunctionError(J, 1e-2));  // A long step keeps rounding small, and makes a wrong step show.
    move_base(2);
  }

  PetscInt local_rows() const {
    PetscInt rows = 0;
    OK(VecGetLocalSize(u, &rows));
    return rows;
  }

  void move_base(PetscReal frequency) {
    OK(VecCopy(wavy_vector(A, frequency), u));
    OK(MatMFFDSetBase(J, u, nullptr));
    assemble(J);
  }

  static PetscErrorCode evaluate(void *context, Vec x, Vec y) {
    auto &self = *static_cast<CubicResidual *>(context);
    ++self.evaluations;
    OK(MatMult(self.A, x, y));
    OK(VecPointwiseMult(self.work, x, x));
    OK(VecPointwiseMult(self.work, self.work, x));
    OK(VecAXPY(y, 1, self.work));
    return VecAXPY(y, -1, self.b);
  }

  static PetscErrorCode evaluate_for_snes(SNES /*snes*/, Vec x, Vec y, void *context) {
    return evaluate(context, x, y);
  }

  Own<Mat> A, J;
  Own<Vec> b = wavy_vector(A), u = copy_of(b), work = copy_of(b);
  PetscInt evaluations = 0;
};

const std::string few_steps = "-pc_type jacobi -ksp_max_it 4 ";

TEST(Differencing, TheFunctionIsOneHostStepAProduct) {
  for (const char *rule : {MATMFFD_WP, MATMFFD_DS}) {
    for (const char *method : {"gmres", "bcgs", "gmres -ksp_initial_guess_nonzero"}) {
      CubicResidual residual({8, 0.3, 2, false, world_size() > 2});
      OK(MatMFFDSetType(residual.J, rule));
      SolverPair pair(residual.J, few_steps + "-ksp_type " + method, residual.A);
      pair.expect_agreement(residual.b);
      residual.move_base(3);
      residual.evaluations = 0;
      const auto counts = pair.expect_agreement(residual.b);
      EXPECT_EQ(counts.solves, 1);
      EXPECT_EQ(counts.records, 0);
      EXPECT_EQ(1 + 2 * counts.host_steps, residual.evaluations);  // The base, and the products of both solves.
      EXPECT_HAS(view_of(pair.ours), "its function has not opted in");
    }
  }
}

TEST(Differencing, TheStepIsStocks) {
  for (const char *rule : {MATMFFD_WP, MATMFFD_DS}) {
    for (const PetscReal scale : {1.0, 1e-9, 0.0}) {
      CubicResidual residual;
      OK(MatMFFDSetType(residual.J, rule));
      OK(MatMFFDDSSetUmin(residual.J, 0.1));
      OK(VecScale(residual.u, scale));
      OK(MatMFFDSetBase(residual.J, residual.u, nullptr));
      const SolverPair pair(residual.J, "-pc_type none -ksp_max_it 1");
      const auto x = copy_of(residual.b);
      PetscScalar expected = 0, actual = 0;
      const Counted counted;
      {
        const ScopedOptions asked("-ksp_shellgraph");
        OK(KSPSolve(pair.ours, residual.b, x));
      }
      OK(MatMFFDGetH(residual.J, &actual));
      OK(KSPSolve(pair.stock, residual.b, x));
      OK(MatMFFDGetH(residual.J, &expected));
      EXPECT_EQ(counted.since().solves, 1);
      EXPECT_GT(PetscAbsScalar(expected), 0);
      EXPECT_LE(PetscAbsScalar(actual - expected), 10 * rounding * PetscAbsScalar(expected)) << rule << " " << scale;
    }
  }
}

TEST(Differencing, AZeroVectorGivesZero) {
  CubicResidual residual;
  SolverPair pair(residual.J, few_steps + "-ksp_type richardson", residual.A);
  pair.configure([](KSP ksp) { return KSPSetNormType(ksp, KSP_NORM_NONE); });
  const auto zero = copy_of(residual.b);
  OK(VecZeroEntries(zero));
  EXPECT_GT(pair.expect_agreement(zero).host_steps, 0);
}

TEST(Differencing, ScalingsAndANullSpace) {
  CubicResidual residual;
  Own<MatNullSpace> constants;
  OK(MatNullSpaceCreate(PETSC_COMM_WORLD, PETSC_TRUE, 0, nullptr, constants.out()));
  OK(MatSetNullSpace(residual.J, constants));
  OK(MatScale(residual.J, 2));
  OK(MatShift(residual.J, 1));
  SolverPair pair(residual.J, few_steps + "-ksp_pc_side right", residual.A);
  pair.expect_agreement(residual.b);
  EXPECT_HAS(view_of(pair.ours), "its function has not opted in");
}

TEST(Differencing, OtherSettingsMakeTheWholeProductAHostStep) {
  CubicResidual residual;
  std::vector<PetscScalar> history(20);
  OK(MatMFFDSetHHistory(residual.J, history.data(), static_cast<PetscInt>(history.size())));
  SolverPair pair(residual.J, few_steps, residual.A);
  EXPECT_EQ(pair.expect_agreement(residual.b).solves, 1);
  EXPECT_HAS(view_of(pair.ours), "a history or a period of the step is not recorded");
  EXPECT_GT(PetscAbsScalar(history[7]), 0);
}

TEST(Differencing, AFunctionThatOptsInIsNoHostStep) {
#ifndef HAS_ROUTING
  if (on_gpu()) GTEST_SKIP() << "Capture needs a PETSc with CUDA";
#endif
  if (on_gpu() && world_size() > 1) GTEST_SKIP() << "The function communicates";
  for (const char *rule : {MATMFFD_WP, MATMFFD_DS}) {
    CubicResidual residual({8, 0.3, 2}, on_gpu() ? "aijcusparse" : matrix_type());
    ShellGraphStream stream = nullptr;
    OK(MatMFFDSetType(residual.J, rule));
    OK(MatShellGraphEnableFunction(residual.J));
    OK(MatShellGraphGetStream(residual.J, &stream));
    EXPECT_TRUE(stream || !on_gpu());
    SolverPair pair(residual.J, few_steps, residual.A);
    pair.expect_recorded(residual.b);
    residual.move_base(3);
    EXPECT_EQ(pair.expect_recorded(residual.b).records, 0);
  }
}

TEST(Differencing, OnlyItsMatrixTypeHasAFunction) {
  EXPECT_HAS(error_of([] { return MatShellGraphEnableFunction(Grid{}.matrix()); }), "Only a MATMFFD");
}

// Gives the numbers of Krylov iterations and of the function's evaluations.
std::pair<PetscInt, PetscInt> solve_without_jacobian(CubicResidual &residual, Vec x, const std::string &options) {
  const ScopedOptions scoped("-snes_mf -snes_rtol 1e-3 -ksp_rtol 1e-1 " + options);
  Own<SNES> snes;
  std::pair<PetscInt, PetscInt> counts;
  OK(SNESCreate(PETSC_COMM_WORLD, snes.out()));
  OK(SNESSetFunction(snes, copy_of(x), CubicResidual::evaluate_for_snes, &residual));
  OK(SNESSetFromOptions(snes));
  OK(SNESSolve(snes, nullptr, x));
  OK(SNESGetLinearSolveIterations(snes, &counts.first));
  OK(SNESGetNumberFunctionEvals(snes, &counts.second));
  return counts;
}

TEST(Differencing, NewtonTakesStocksSteps) {
  CubicResidual residual({8, 0.3, 2}, MATAIJ);
  for (const std::string rule : {"", "-mat_mffd_type ds"}) {
    const auto expected = copy_of(residual.u), x = copy_of(expected);
    const auto counts = solve_without_jacobian(residual, expected, rule);
    const Counted counted;
    EXPECT_EQ(solve_without_jacobian(residual, x, rule + " -ksp_shellgraph"), counts);
    EXPECT_EQ(counted.since().records, 1);
    EXPECT_EQ(counted.since().host_steps, counts.first);
    EXPECT_LT(distance(x, expected), by_precision(1e-5, 1e-2));
  }
}

}  // namespace
