// Each Krylov method against stock PETSc's.
#include "support.hpp"

namespace {

using Options = std::vector<std::string>;

Options join(const std::string &method, const Options &variants) {
  Options all;
  const std::string start = "-ksp_type " + method + " ";
  for (const auto &variant : variants) all.push_back(start + variant);
  return all;
}

const std::string unpreconditioned = "-ksp_norm_type unpreconditioned";
const std::string no_norm = "-ksp_norm_type none -ksp_max_it 7";
const std::string right = "-ksp_pc_side right";

void expect_all_recorded(const Grid &grid, const Options &variants) {
  const auto A = grid.matrix();
  const auto b = wavy_vector(A);
  for (const auto &variant : variants) {
    for (const char *pc : {"jacobi", "bjacobi"}) {
      for (const char *guess : {"", " -ksp_initial_guess_nonzero"})
        SolverPair(A, variant + " -pc_type " + pc + guess).expect_recorded(b);
    }
  }
}

const Grid symmetric{};
const Grid nonsymmetric{12, 0.3};
const Options methods{"cg",         "cg -ksp_cg_single_reduction",
                      "gmres",      "fgmres",
                      "bcgs",       "minres",
                      "richardson", "chebyshev -ksp_chebyshev_eigenvalues 0.05,2",
                      "cr",         "cgs",
                      "tfqmr",      "fcg",
                      "gcr",        "pipecg"};

// Few launches, for the slowest of compute-sanitizer's tools.
TEST(Methods, EachKernelBriefly) {
  const auto A = Grid{20, 0, 3}.matrix();
  const auto b = wavy_vector(A);
  const std::string brief = "-ksp_max_it 3 -ksp_gmres_restart 2 -ksp_initial_guess_nonzero ";
  for (const std::string &method : methods)
    SolverPair(A, join(method, {brief + "-pc_type jacobi"})[0]).expect_recorded(b);
  for (const char *options : {"-ksp_gmres_modifiedgramschmidt", "-ksp_type lsqr -pc_type jacobi",
                              "-ksp_type cg -pc_type gamg -pc_gamg_coarse_eq_limit 10"}) {
    SolverPair pair(A, brief + options);
    pair.share_preconditioner();
    pair.expect_recorded(b);
  }
}

TEST(Methods, Cg) {
  for (const char *form : {"cg", "cg -ksp_cg_single_reduction"}) {
    expect_all_recorded(symmetric, join(form, {"", unpreconditioned, "-ksp_norm_type natural", no_norm}));
  }
}

TEST(Methods, Gmres) {
  const std::string restarted = "-ksp_gmres_restart 5 ";
  expect_all_recorded(nonsymmetric,
                      join("gmres", {"", right, no_norm, restarted, restarted + right, "-ksp_gmres_restart 1",
                                     restarted + "-ksp_max_it 10", restarted + "-ksp_gmres_modifiedgramschmidt",
                                     "-ksp_gmres_cgs_refinement_type refine_always",
                                     "-ksp_gmres_cgs_refinement_type refine_ifneeded"}));
  expect_all_recorded({20, 0.3, 0.01},
                      {"-ksp_type gmres -ksp_gmres_restart 100 -ksp_gmres_cgs_refinement_type refine_always"});
}

TEST(Methods, Fgmres) { expect_all_recorded(nonsymmetric, join("fgmres", {"", no_norm, "-ksp_gmres_restart 5"})); }

// Rounding errors grow fast in BiCGStab, in stock's too.
TEST(Methods, Bcgs) { expect_all_recorded({12, 0.3, 3}, join("bcgs", {"", right, no_norm, no_norm + " " + right})); }

TEST(Methods, Bcgsl) {
  if (PetscDefined(USE_COMPLEX)) GTEST_SKIP() << "It is left to PETSc";
  const Grid grid{12, 0.3, 3};
  expect_all_recorded(grid, join("bcgsl -ksp_rtol 1e-4", {"", "-ksp_bcgsl_ell 1", "-ksp_max_it 3"}));
  const auto A = Grid{12, 0.3, 0.1}.matrix();
  // With a higher degree, the polynomial's normal equations lose half of the digits.
  SolverPair pair(A, "-ksp_type bcgsl -pc_type jacobi -ksp_rtol 1e-2 -ksp_bcgsl_ell 3");
  pair.tolerance = by_precision(1e-5, 0.2);
  pair.expect_recorded(wavy_vector(A));
  SolverPair diverging(A, "-ksp_type bcgsl -pc_type none -ksp_divtol 1e-3");
  diverging.expect_recorded(wavy_vector(A));
  EXPECT_EQ(diverging.last.reason, KSP_DIVERGED_DTOL);
}

Own<Mat> rectangular_matrix(PetscInt rows, PetscInt columns) {
  Own<Mat> A;
  PetscInt first = 0, last = 0;
  OK(MatCreate(MPI_COMM_WORLD, A.out()));
  OK(MatSetSizes(A, PETSC_DECIDE, PETSC_DECIDE, rows, columns));
  OK(MatSetType(A, matrix_type()));
  OK(MatSetUp(A));
  OK(MatGetOwnershipRange(A, &first, &last));
  for (PetscInt row = first; row < last; ++row) {
    OK(MatSetValue(A, row, row % columns, 3 + std::sin(row), ADD_VALUES));
    OK(MatSetValue(A, row, (7 * row + 3) % columns, PetscSqrtScalar(PetscScalar(PetscDefined(USE_COMPLEX) ? -1 : 1)),
                   ADD_VALUES));
  }
  assemble(A);
  return A;
}

void expect_same_least_squares(Mat A, Mat P, const std::string &options) {
  SCOPED_TRACE(options);
  const SolverPair pair(A, "-ksp_type lsqr -ksp_rtol 1e-3 -ksp_lsqr_compute_standard_error " + options, P);
  const auto b = wavy_vector(A, 1, true), expected = wavy_vector(A, 2), x = copy_of(expected);
  OK(KSPSolve(pair.stock, b, expected));
  const ScopedOptions asked("-ksp_shellgraph -shellgraph_strict");
  const Counted counted;
  OK(KSPSolve(pair.ours, b, x));
  EXPECT_EQ(counted.since().solves, 1);
  EXPECT_EQ(reason_of(pair.ours), reason_of(pair.stock));
  EXPECT_LT(distance(x, expected), pair.tolerance);
  PetscInt iterations[2] = {};
  PetscReal norms[2][2] = {};
  Vec errors[2] = {};
  for (int k = 0; k < 2; ++k) {
    KSP ksp = k == 0 ? pair.stock : pair.ours;
    OK(KSPGetIterationNumber(ksp, &iterations[k]));
    OK(KSPLSQRGetNorms(ksp, &norms[k][0], &norms[k][1]));
    OK(KSPLSQRGetStandardErrorVec(ksp, &errors[k]));
  }
  EXPECT_EQ(iterations[1], iterations[0]);
  for (int k = 0; k < 2; ++k) EXPECT_NEAR(norms[1][k], norms[0][k], 10 * pair.tolerance * norms[0][k]);
  EXPECT_LT(distance(errors[1], errors[0]), 10 * pair.tolerance);
}

TEST(Methods, Lsqr) {
  expect_all_recorded({8, 0.3, 6}, join("lsqr", {"-ksp_max_it 8"}));
  const auto tall = rectangular_matrix(70, 31), wide = rectangular_matrix(31, 70);
  for (const char *options :
       {"", "-ksp_initial_guess_nonzero", "-ksp_rtol 0 -ksp_atol 1e-4", "-ksp_convergence_test default -ksp_max_it 5"})
    expect_same_least_squares(tall, nullptr, std::string("-pc_type none ") + options);
  expect_same_least_squares(wide, nullptr, "-pc_type none");
  Own<Mat> adjoint, normal;
  OK(MatHermitianTranspose(tall, MAT_INITIAL_MATRIX, adjoint.out()));
  OK(MatMatMult(adjoint, tall, MAT_INITIAL_MATRIX, PETSC_DETERMINE, normal.out()));
  for (const char *pc : {"jacobi", "bjacobi"}) expect_same_least_squares(tall, normal, std::string("-pc_type ") + pc);
}

TEST(Methods, CgsAndTfqmr) {
  const Grid grid{12, 0.3, 3};
  const auto A = grid.matrix();
  for (const char *method : {"cgs", "tfqmr"}) {
    expect_all_recorded(grid, join(method, {"", "-ksp_norm_type none -ksp_max_it 3"}));
    for (const auto &options : join(method, {right + " -pc_type jacobi", right + " -pc_type bjacobi"}))
      SolverPair(A, options).expect_recorded(wavy_vector(A));
  }
}

TEST(Methods, Cr) { expect_all_recorded(symmetric, join("cr", {"", "-ksp_norm_type natural", no_norm})); }

// The recurrences drift from the true residual, in stock's too, so this stops early.
TEST(Methods, PipelinedCg) {
  expect_all_recorded({12, 0, 3}, join("pipecg -ksp_rtol 1e-3", {"", unpreconditioned, "-ksp_norm_type natural",
                                                                 "-ksp_norm_type none -ksp_max_it 3"}));
}

TEST(Methods, Fcg) {
  expect_all_recorded(symmetric, join("fcg", {"", unpreconditioned, "-ksp_norm_type natural", no_norm}));
  // On a symmetric matrix, all ways of dropping directions give the same steps.
  expect_all_recorded({12, 0.1, 2}, join("fcg -ksp_max_it 40", {"-ksp_fcg_mmax 1", "-ksp_fcg_mmax 3",
                                                                "-ksp_fcg_mmax 3 -ksp_fcg_truncation_type standard"}));
}

TEST(Methods, Gcr) {
  expect_all_recorded(nonsymmetric, join("gcr", {"", no_norm, "-ksp_gcr_restart 4", "-ksp_gcr_restart 50"}));
}

TEST(Methods, Minres) {
  expect_all_recorded(symmetric, join("minres", {"", unpreconditioned, no_norm, "-ksp_minres_radius 3"}));
  const auto indefinite = Grid{6, 0, -2}.matrix();
  SolverPair(indefinite, "-ksp_type minres -pc_type none -ksp_max_it 15").expect_recorded(wavy_vector(indefinite));
}

// PETSc leaves this iteration to SOR, which sweeps over the preconditioning matrix with its shift.
TEST(Methods, RichardsonThatSorRunsItself) {
  const auto A = Grid{}.matrix(MATAIJ), P = Grid{12, 0, 2}.matrix(MATAIJ);
  const std::string smoother =
      "-ksp_type fgmres -pc_type ksp -ksp_ksp_type richardson -ksp_ksp_max_it 3 -ksp_ksp_norm_type none -ksp_pc_type "
      "sor ";
  SolverPair(A, smoother).expect_recorded(wavy_vector(A));
  for (const std::string more : {"", "-ksp_initial_guess_nonzero -pc_sor_its 2", "-ksp_richardson_self_scale"})
    SolverPair(A, "-ksp_type richardson -pc_type sor -ksp_max_it 12 " + more).expect_recorded(wavy_vector(A));
  SolverPair(A, smoother + "-pc_use_amat", P).expect_agreement(wavy_vector(A));
  SolverPair(A, smoother + "-ksp_pc_sor_diagonal_shift 0.5").expect_agreement(wavy_vector(A));
}

TEST(Methods, RichardsonThatMultigridRunsItself) {
  const auto A = Grid{20, 0, 0.1}.matrix(MATAIJ);
  const std::string cycles = "-ksp_type richardson -pc_type gamg -ksp_rtol 1e-4 ";
  for (const char *more :
       {"", "-ksp_initial_guess_nonzero -pc_mg_cycle_type w", "-ksp_max_it 2", "-ksp_atol 0.1",
        "-pc_mg_distinct_smoothup -mg_levels_up_ksp_max_it 3", "-mg_levels_ksp_type gmres -mg_levels_ksp_max_it 1"}) {
    SolverPair pair(A, cycles + more);
    pair.expect_recorded(wavy_vector(A));
    PetscInt expected = 0;
    OK(KSPGetIterationNumber(pair.stock, &expected));
    EXPECT_EQ(pair.last.iterations, expected) << more;
  }
  SolverPair(A, "-ksp_type richardson -pc_type mg -mg_levels_pc_type jacobi -ksp_max_it 3")
      .expect_recorded(wavy_vector(A));
  SolverPair(A, "-ksp_type fgmres -pc_type ksp -ksp_ksp_type richardson -ksp_pc_type gamg -ksp_ksp_rtol 0.1")
      .expect_recorded(wavy_vector(A));
}

TEST(Methods, Richardson) {
  expect_all_recorded({8, 0.3, 2},
                      join("richardson", {"", unpreconditioned, no_norm, "-ksp_richardson_scale 0.7",
                                          "-ksp_richardson_self_scale", "-ksp_richardson_self_scale " + no_norm}));
}

TEST(Methods, Chebyshev) {
  expect_all_recorded({8, 0, 2}, join("chebyshev", {"", unpreconditioned, no_norm, "-ksp_chebyshev_eigenvalues 0.2,2",
                                                    "-ksp_max_it 1", "-ksp_chebyshev_kind fourth -ksp_max_it 9",
                                                    "-ksp_chebyshev_kind fourth " + no_norm}));
}

TEST(Methods, StoppingRules) {
  const auto A = Grid{8, 0, 3}.matrix();
  const auto b = wavy_vector(A);
  const std::string guess = "-ksp_initial_guess_nonzero ";
  for (const std::string &method : methods) {
    for (const auto &options :
         join(method, {"-ksp_max_it 3", "-ksp_atol 1e-3", "-ksp_atol 1e3", "-ksp_rtol 0.5 -ksp_min_it 4",
                       "-ksp_max_it 3 -ksp_converged_maxits", "-ksp_max_it 3 -ksp_convergence_test skip", "-ksp_knoll",
                       guess + "-ksp_converged_use_initial_residual_norm",
                       guess + "-ksp_converged_use_min_initial_residual_norm"})) {
      SolverPair(A, options + " -pc_type jacobi").expect_recorded(b);
    }
  }
}

TEST(Methods, Failures) {
  const auto expect_reason = [](const Grid &grid, const std::string &options, KSPConvergedReason reason) {
    const auto A = grid.matrix();
    SolverPair pair(A, options);
    pair.expect_recorded(wavy_vector(A));
    EXPECT_EQ(pair.last.reason, reason) << options;
  };
  expect_reason({8, 0, -3}, "-ksp_type cg -pc_type none", KSP_DIVERGED_INDEFINITE_MAT);
  expect_reason({8, 0, -3}, "-ksp_type cg -pc_type none -ksp_cg_single_reduction", KSP_DIVERGED_INDEFINITE_MAT);
  expect_reason({8, 0, -3}, "-ksp_type cg -pc_type none -ksp_converged_neg_curve", KSP_CONVERGED_NEG_CURVE);
  expect_reason({8, 0, -30}, "-ksp_type minres -pc_type jacobi", KSP_DIVERGED_INDEFINITE_PC);
  expect_reason({8, 0, -3}, "-ksp_type fcg -pc_type none", KSP_DIVERGED_INDEFINITE_MAT);
  expect_reason({8, 0, -30}, "-ksp_type cr -pc_type jacobi", KSP_DIVERGED_INDEFINITE_PC);
  expect_reason({}, "-ksp_type richardson -pc_type none", KSP_DIVERGED_DTOL);
}

TEST(Methods, OddRightHandSides) {
  const auto A = Grid{8, 0, 3}.matrix();
  const auto good = wavy_vector(A);
  const auto bad = copy_of(good);
  for (const std::string &method : methods) {
    SolverPair pair(A, "-pc_type jacobi -ksp_type " + method);
    for (const PetscReal value : {PetscReal(0), PetscReal(NAN), PetscReal(INFINITY)}) {
      OK(VecSet(bad, 1));
      OK(VecScale(bad, value));
      PetscScalar *array = nullptr;  // Drops the cached norms.
      OK(VecGetArray(bad, &array));
      OK(VecRestoreArray(bad, &array));
      pair.expect_recorded(bad);
      EXPECT_EQ(pair.expect_recorded(good).records, 0);
    }
  }
}

// The comparison with stock includes floating-point exceptions, which these solves come closest to raising.
TEST(Methods, SystemsThatAreSolvedExactly) {
  const auto A = Grid{4}.matrix();
  OK(MatZeroEntries(A));
  OK(MatShift(A, 4));
  const auto b = wavy_vector(A);
  OK(VecSet(b, 1));
  for (const char *method : {"cg", "cg -ksp_cg_single_reduction", "gmres", "fgmres", "bcgs", "minres", "richardson",
                             "cr", "cgs", "tfqmr", "fcg", "gcr", "pipecg"}) {
    for (const char *preconditioner : {"jacobi", "bjacobi"}) {
      SolverPair pair(A, std::string("-pc_type ") + preconditioner + " -ksp_type " + method);
      pair.compared_norms = 1;  // Stock BiCGStab's history repeats the first norm, though it reports zero.
      pair.expect_recorded(b);
    }
  }
}

TEST(Methods, TinyAndEmptySystems) {
  const std::string above_rounding = is_single ? "-ksp_atol 1e-5" : "-ksp_atol 1e-12";
  for (const PetscInt edge : {0, 1}) {
    const auto A = Grid{edge}.matrix(MATAIJ);
    for (const char *method : {"cg", "gmres", "fgmres", "minres", "richardson"}) {
      SolverPair pair(A, above_rounding + " -pc_type jacobi -ksp_type " + method);
      pair.expect_recorded(wavy_vector(A));
    }
  }
}

TEST(Methods, Transposed) {
  const auto A = Grid{10, 0.4, 3}.matrix();
  const auto b = wavy_vector(A);
  for (const auto &options :
       {"gmres", "gmres -ksp_pc_side right", "fgmres", "bcgs", "richardson", "cgs", "tfqmr", "gcr"}) {
    for (const char *pc : {"jacobi", "bjacobi"}) {
      SolverPair pair(A, std::string("-pc_type ") + pc + " -ksp_type " + options);
      pair.transposed = true;
      pair.expect_recorded(b);
      pair.transposed = false;
      pair.expect_recorded(b);
    }
  }
}

TEST(Methods, NullSpaces) {
  const auto A = Grid{10, 0, 0, true}.matrix();
  const auto constant = wavy_vector(A);
  OK(VecSet(constant, 0.1));
  for (const bool as_vector : {false, true}) {
    Own<MatNullSpace> space;
    const Vec vectors[] = {constant};
    OK(MatNullSpaceCreate(PETSC_COMM_WORLD, as_vector ? PETSC_FALSE : PETSC_TRUE, as_vector ? 1 : 0, vectors,
                          space.out()));
    OK(MatSetNullSpace(A, space));
    OK(MatSetTransposeNullSpace(A, space));
    for (const char *options :
         {"cg", "gmres", "gmres -ksp_pc_side right", "minres", "cg -ksp_initial_guess_nonzero", "cr", "fcg", "gcr"}) {
      SolverPair(A, std::string("-pc_type jacobi -ksp_rtol 1e-5 -ksp_type ") + options).expect_recorded(wavy_vector(A));
    }
  }
}

TEST(Methods, RanksWithoutRowsAndSubCommunicators) {
  Grid grid;
  grid.first_rank_is_empty = true;
  for (const bool splits : {false, true}) {
    if (splits) MPI_Comm_split(PETSC_COMM_WORLD, world_rank() == 1 ? 1 : 0, 0, &grid.comm);
    const auto A = grid.matrix();
    for (const char *options : {"-ksp_type cg -pc_type gamg", "-ksp_type gmres", "-ksp_type minres -pc_type jacobi"}) {
      EXPECT_EQ(SolverPair(A, options).expect_agreement(wavy_vector(A)).solves, 1);
    }
  }
  MPI_Comm_free(&grid.comm);
}

}  // namespace
