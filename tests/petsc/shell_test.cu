// Captured shells and operator assembly, on every backend.
#include <petscdmda.h>

#include "shell.hpp"

PetscErrorCode tridiagonal(ShellGraphStream stream, Vec x, Vec y, PetscReal below, PetscReal diagonal,
                           PetscReal above) {
  PetscInt size = 0;
  OK(VecGetLocalSize(x, &size));
  return map_vectors(stream, x, y, [=] HOST_AND_DEVICE(PetscInt i, const PetscScalar *in, PetscScalar *out) {
    const auto at = [=](PetscInt k) { return k >= 0 && k < size ? in[k] : PetscScalar(0); };
    out[i] = below * at(i - 1) + diagonal * at(i) + above * at(i + 1);
  });
}

namespace {

const TestShell::Multiply forward = [](ShellGraphStream stream, Vec x, Vec y) {
  return tridiagonal(stream, x, y, -1, 4, -2);
};
const TestShell::Multiply backward = [](ShellGraphStream stream, Vec x, Vec y) {
  return tridiagonal(stream, x, y, -2, 4, -1);
};
PetscInt share() { return 20 + 3 * world_rank(); }

TEST(Shell, SolvesAreRecordedWhole) {
  PetscReal diagonal = 3;
  const TestShell shell(share(), share(), [&](ShellGraphStream stream, Vec x, Vec y) {
    return tridiagonal(stream, x, y, -1, diagonal, -1);
  });
  const auto b = wavy_vector(shell.ours);
  for (const char *method : {"cg", "gmres", "minres"}) {
    SolverPair pair(shell.ours, std::string("-pc_type none -ksp_type ") + method);
    pair.expect_recorded(b);
    diagonal += 1;
    const auto counts = pair.expect_recorded(b);
    EXPECT_EQ(counts.records, 0);
    EXPECT_EQ(counts.updates, on_gpu() ? 1 : 0);
  }
}

TEST(Shell, AMatrixFreeLevelOfMultigrid) {
  const TestShell fine(2 * share(), 2 * share(), forward), coarse(share(), share(), forward);
  Own<Mat> interpolation;
  PetscInt first = 0, last = 0;
  OK(MatCreateAIJ(PETSC_COMM_WORLD, 2 * share(), share(), PETSC_DETERMINE, PETSC_DETERMINE, 1, nullptr, 0, nullptr,
                  interpolation.out()));
  OK(MatGetOwnershipRange(interpolation, &first, &last));
  for (PetscInt row = first; row < last; ++row) OK(MatSetValue(interpolation, row, row / 2, 0.5, INSERT_VALUES));
  assemble(interpolation);
  const std::string options =
      "-ksp_type fgmres -pc_type mg -pc_mg_levels 2 -mg_levels_pc_type none -mg_levels_ksp_chebyshev_eigenvalues 1,7 "
      "-mg_coarse_pc_type none -mg_coarse_ksp_type gmres -mg_coarse_ksp_max_it 4";
  SolverPair pair(fine.ours, options);
  pair.configure([&](KSP ksp) {
    KSP coarse_solver = nullptr;
    OK(PCMGSetInterpolation(pc_of(ksp), 1, interpolation));
    OK(PCMGGetCoarseSolve(pc_of(ksp), &coarse_solver));
    return KSPSetOperators(coarse_solver, coarse.ours, coarse.ours);
  });
  pair.tolerance = by_precision(1e-5, 5e-2);
  pair.expect_recorded(wavy_vector(fine.ours));
}

TEST(Shell, HostVectorsAreStaged) {
  const TestShell shell(share(), share(), forward, backward);
  Own<Vec> b;
  OK(VecCreateMPI(PETSC_COMM_WORLD, share(), PETSC_DETERMINE, b.out()));
  OK(VecSet(b, 1));
  SolverPair pair(shell.ours, "-pc_type none");
  pair.expect_recorded(b);
  pair.transposed = true;
  pair.expect_recorded(b);
}

PetscErrorCode diagonal_of_four(Mat /*A*/, Vec diagonal) { return VecSet(diagonal, 4); }

TEST(Shell, ShiftsScalingsAndSumsStayRecorded) {
  const TestShell shell(share(), share(), forward, backward);
  const TestShell addend(share(), share(), backward, forward);
  const auto weights = wavy_vector(shell.ours, 3);
  OK(VecShift(weights, 2));
  for (const TestShell *which : {&shell, &addend}) {
    which->change_both([](Mat A) {
      return set_multiply(
          A, reinterpret_cast<PetscErrorCode (*)(Mat, Vec, Vec)>(reinterpret_cast<void (*)()>(diagonal_of_four)),
          MATOP_GET_DIAGONAL);
    });
  }
  const std::function<PetscErrorCode(Mat)> changes[] = {
      [](Mat A) { return MatShift(A, 1.5); },
      [](Mat A) { return MatScale(A, 0.5); },
      [&](Mat A) { return MatDiagonalScale(A, weights, weights); },
      [&](Mat A) { return MatDiagonalSet(A, weights, ADD_VALUES); },
      [&](Mat A) { return MatAXPY(A, 0.25, A == shell.ours ? addend.ours : addend.plain, DIFFERENT_NONZERO_PATTERN); },
      [&](Mat A) { return MatDiagonalScale(A, weights, nullptr); },
  };
  for (const auto &change : changes) {
    shell.change_both(change);
    EXPECT_EQ(shell.expect_same_entries().host_steps, 0) << text_of(ShellGraphView);
  }
  SolverPair(shell.ours, "-pc_type jacobi").expect_recorded(weights);
  for (const auto equal : {MatMultEqual, MatMultAddEqual, MatMultTransposeEqual, MatMultTransposeAddEqual,
                           MatMultHermitianTransposeEqual}) {
    PetscBool same = PETSC_FALSE;
    OK(equal(shell.ours, shell.plain, 2, &same));
    EXPECT_TRUE(same);
  }
  Own<Mat> copy;
  Own<Mat> entries;
  OK(MatDuplicate(shell.ours, MAT_COPY_VALUES, copy.out()));
  OK(MatShellGraphComputeOperator(copy, MATDENSE, entries.out()));
  EXPECT_LT(distance(entries, shell.plain), 10 * rounding);
  shell.change_both([&](Mat A) { return MatDiagonalSet(A, weights, INSERT_VALUES); });
  EXPECT_EQ(shell.expect_same_entries().host_steps, 0);
}

TEST(Assembly, AllResultTypesOfARectangularOperator) {
  const TestShell shell(share(), share() + 300, forward, backward);
  for (MatType type : {TestShell::dense_type(), MATDENSE, MATAIJ}) {
    EXPECT_EQ(shell.expect_same_entries(type).host_steps, 0) << type;
    Own<Mat> actual;
    Own<Mat> expected;
    OK(MatShellGraphComputeOperatorTranspose(shell.ours, type, actual.out()));
    OK(MatComputeOperatorTranspose(shell.plain, MATDENSE, expected.out()));
    EXPECT_LT(distance(actual, expected), 10 * rounding) << type;
  }
}

TEST(Assembly, UpdateReplaysAndCallsTheCallbackAFixedNumberOfTimes) {
  PetscReal diagonal = 3;
  int calls = 0;
  const TestShell shell(200, 200, [&](ShellGraphStream stream, Vec x, Vec y) {
    ++calls;
    return tridiagonal(stream, x, y, -1, diagonal, -2);
  });
  for (MatType type : {TestShell::dense_type(), MATAIJ}) {
    Own<Mat> D;
    OK(MatShellGraphComputeOperator(shell.ours, type, D.out()));
    EXPECT_LT(distance(D, shell.plain), 10 * rounding);
    diagonal += 1;
    calls = 0;
    const Counted counted;
    OK(MatShellGraphUpdateOperator(shell.ours, D));
    EXPECT_EQ(counted.since().records, 0);
    EXPECT_EQ(calls, on_gpu() ? 3 : 200 * world_size());
    EXPECT_LT(distance(D, shell.plain), 10 * rounding);
  }
  OK(MatShellGraphSetStatic(shell.ours, PETSC_TRUE));
  OK(MatShellGraphSetUp(shell.ours));
  Own<Mat> D;
  calls = 0;
  OK(MatShellGraphComputeOperator(shell.ours, MATDENSE, D.out()));
  EXPECT_EQ(calls == 0, on_gpu());
}

TEST(Assembly, PlainShellsAndAssembledMatrices) {
  const TestShell shell(share(), share(), forward);
  const auto sparse = Grid{6, 0.3}.matrix();
  for (Mat A : {Mat(shell.plain), Mat(sparse)}) {
    Own<Mat> D;
    OK(MatShellGraphComputeOperator(A, TestShell::dense_type(), D.out()));
    EXPECT_LT(distance(D, A), 10 * rounding);
  }
}

TEST(Assembly, ByColouring) {
  const auto A = Grid{14, 0.3}.matrix();
  Own<Mat> S;
  Own<Mat> wrapped;
  OK(MatConvert(A, MATSHELL, MAT_INITIAL_MATRIX, wrapped.out()));
  const Counted counted;
  OK(MatShellGraphComputeOperatorColored(wrapped, A, S.out()));
  EXPECT_LE(counted.since().host_steps, 9);
  EXPECT_LT(distance(S, A), rounding);
  OK(MatScale(A, 3));
  OK(MatShellGraphUpdateOperator(A, S));
  EXPECT_LT(distance(S, A), rounding);
}

TEST(Assembly, ProductsWithDenseMatrices) {
  const TestShell shell(share(), share(), forward, backward);
  Own<Mat> entries;
  OK(MatComputeOperator(shell.plain, MATDENSE, entries.out()));
  // On several ranks, stock's product of a CUDA shell and a host matrix fails a debug build's pointer check.
  Own<Mat> sparse;
  OK(MatComputeOperator(shell.plain, MATAIJ, sparse.out()));
  for (MatType type : {TestShell::dense_type(), MATDENSE}) {
    for (const auto multiply : {MatMatMult, MatTransposeMatMult}) {
      Own<Mat> B;
      Own<Mat> C;
      Own<Mat> expected;
      OK(MatConvert(entries, type, MAT_INITIAL_MATRIX, B.out()));
      const Counted counted;
      OK(multiply(shell.ours, B, MAT_INITIAL_MATRIX, PETSC_DETERMINE, C.out()));
      Mat reused = C;
      OK(multiply(shell.ours, B, MAT_REUSE_MATRIX, PETSC_DETERMINE, &reused));
      EXPECT_GE(counted.since().launches, 2);
      OK(multiply(sparse, entries, MAT_INITIAL_MATRIX, PETSC_DETERMINE, expected.out()));
      EXPECT_LT(distance(C, expected), 10 * rounding);
    }
  }
}

PetscErrorCode local_tridiagonal(Mat A, Vec x, Vec y) {
  ShellGraphStream stream = nullptr;
  OK(MatShellGraphGetStream(A, &stream));
  return tridiagonal(stream, x, y, -1, 4, -1);
}

TEST(LocalOperation, IsRecordedWithBothExchanges) {
  Own<DM> dm;
  Own<PetscSF> sf;
  DMDALocalInfo grid;
  OK(DMDACreate1d(PETSC_COMM_WORLD, DM_BOUNDARY_PERIODIC, 41, 1, 2, nullptr, dm.out()));
  OK(DMSetUp(dm));
  OK(DMDAGetLocalInfo(dm, &grid));
  std::vector<PetscInt> globals(grid.gxm);
  for (PetscInt k = 0; k < grid.gxm; ++k) globals[k] = (grid.gxs + k + 41) % 41;

  Own<Mat> expected;
  OK(MatCreateAIJ(PETSC_COMM_WORLD, grid.xm, grid.xm, 41, 41, 5, nullptr, 5, nullptr, expected.out()));
  for (PetscInt k = 0; k < grid.gxm; ++k) {
    for (PetscInt j = std::max<PetscInt>(k - 1, 0); j < std::min(k + 2, grid.gxm); ++j) {
      OK(MatSetValue(expected, globals[k], globals[j], j == k ? 4 : -1, ADD_VALUES));
    }
  }
  assemble(expected);
  PetscLayout layout = nullptr;
  OK(MatGetLayouts(expected, &layout, nullptr));
  OK(PetscSFCreate(PETSC_COMM_WORLD, sf.out()));
  OK(PetscSFSetGraphLayout(sf, layout, grid.gxm, nullptr, PETSC_COPY_VALUES, globals.data()));

  for (const bool by_dm : {true, false}) {
    Own<Mat> A;
    Own<Mat> D;
    OK(MatCreateShellGraph(PETSC_COMM_WORLD, grid.xm, grid.xm, 41, 41, nullptr, A.out()));
    OK(by_dm ? MatShellGraphSetLocalOperation(A, dm, local_tridiagonal)
             : MatShellGraphSetLocalOperationSF(A, sf, local_tridiagonal));
    const Counted counted;
    OK(MatShellGraphComputeOperator(A, TestShell::dense_type(), D.out()));
    EXPECT_LT(distance(D, expected), rounding);
    OK(MatShellGraphComputeOperatorColoredDM(A, dm, D.out()));
    EXPECT_LT(distance(D, expected), rounding);
    EXPECT_EQ(counted.since().host_steps, 0);
    const auto weights = wavy_vector(A);
    OK(VecShift(weights, 3));
    OK(MatShift(A, 1));
    OK(MatDiagonalScale(A, weights, weights));
    SolverPair(A, "-pc_type none -ksp_type cg -ksp_max_it 12").expect_recorded(weights);
  }
}

}  // namespace

// petsc4py makes the real type. A shell under its name has the same function table.
TEST(Shell, APythonMatrixCanOptInToCapture) {
  Mat python = nullptr;
  const auto multiply = [&](PetscReal below, PetscReal above) {
    return [&, below, above](ShellGraphStream stream, Vec x, Vec y) {
      if (python) OK(MatShellGraphGetStream(python, &stream));
      return tridiagonal(stream, x, y, below, 4, above);
    };
  };
  const TestShell shell(60, 60, multiply(-1, -2), multiply(-2, -1));
  OK(PetscObjectChangeTypeName(shell.plain.object(), MATPYTHON));
  SolverPair pair(shell.plain, "-pc_type none");
  EXPECT_GT(pair.expect_agreement(wavy_vector(shell.plain)).host_steps, 0);
  OK(MatShellGraphEnableFunction(python = shell.plain));
  for (const bool transposed : {false, true}) {
    pair.transposed = transposed;
    pair.expect_recorded(wavy_vector(shell.plain));
  }
}
