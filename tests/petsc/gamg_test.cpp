// -pc_gamg_type shellgraph. Its levels are not stock's, so GAMG's own aggregation is the measure of its iteration
// counts, and PETSc's cycle over the same levels is the oracle for its recorded one.
#include <array>
#include <cmath>

#include "elliptic.hpp"

namespace {

const std::string own_gamg = "-pc_type gamg -pc_gamg_type shellgraph ";
const std::string to_tolerance = is_single ? "-ksp_rtol 1e-4 " : "-ksp_rtol 1e-8 ";

Own<KSP> gamg_solver(Mat A, const std::string &options) { return multigrid_solver(A, to_tolerance + options); }

Own<KSP> expect_as_good_as_stock(
    Mat A, const std::string &options, const std::function<void(PC)> &prepare = [](PC) {}) {
  SCOPED_TRACE(options);
  const auto b = image_of_wave(A);
  const auto stock = gamg_solver(A, "-pc_type gamg " + options);
  Own<KSP> ours = gamg_solver(A, own_gamg + options);
  prepare(pc_of(stock));
  prepare(pc_of(ours));
  const Solved expected = solve_once(stock, b, options + " -ksp_shellgraph 0");
  const Solved actual = solve_once(ours, b, options + " -shellgraph_strict");
  EXPECT_EQ(actual.counts.solves, 1);
  EXPECT_LE(actual.iterations, std::max(expected.iterations * 5 / 4, expected.iterations + 2));
  EXPECT_LE(distance(actual.x, expected.x), by_precision(1e-4, 5e-2));
  return ours;
}

// Springs between all neighbours in a plane grid, clamped along one edge. Rigid motions cost no energy elsewhere.
struct Truss {
  explicit Truss(PetscInt edge) {
    OK(MatCreate(PETSC_COMM_WORLD, A.out()));
    OK(MatSetSizes(A, PETSC_DECIDE, PETSC_DECIDE, 2 * edge * edge, 2 * edge * edge));
    OK(MatSetBlockSize(A, 2));
    OK(MatSetType(A, matrix_type()));
    OK(MatSetUp(A));
    PetscInt first = 0, end = 0;
    OK(MatGetOwnershipRange(A, &first, &end));
    for (PetscInt node = first / 2; node < end / 2; ++node) {
      const PetscInt x = node % edge, y = node / edge;
      coordinates.insert(coordinates.end(), {static_cast<PetscReal>(x), static_cast<PetscReal>(y)});
      for (PetscInt k = 0; k < 9; ++k) {
        const PetscInt dx = k % 3 - 1, dy = k / 3 - 1;
        if (k != 4 && x + dx < edge && y + dy >= 0 && y + dy < edge)
          add_spring(node, x + dx < 0 ? -1 : node + dx + dy * edge, dx, dy);
      }
    }
    assemble(A);
  }

  // A negative node is fixed.
  void add_spring(PetscInt node, PetscInt other, PetscInt dx, PetscInt dy) const {
    const auto xx = static_cast<PetscReal>(dx * dx), xy = static_cast<PetscReal>(dx * dy),
               yy = static_cast<PetscReal>(dy * dy);
    const std::array<PetscScalar, 4> own{xx, xy, xy, yy}, across{-xx, -xy, -xy, -yy};
    OK(MatSetValuesBlocked(A, 1, &node, 1, &node, own.data(), ADD_VALUES));
    OK(MatSetValuesBlocked(A, 1, &node, 1, &other, across.data(), ADD_VALUES));
  }

  void set_rigid_body_modes() const {
    Own<Vec> places;
    PetscScalar *entries = nullptr;
    Own<MatNullSpace> modes;
    OK(MatCreateVecs(A, places.out(), nullptr));
    OK(VecGetArrayWrite(places, &entries));
    std::copy(coordinates.begin(), coordinates.end(), entries);
    OK(VecRestoreArrayWrite(places, &entries));
    OK(MatNullSpaceCreateRigidBody(places, modes.out()));
    OK(MatSetNearNullSpace(A, modes));
  }

  Own<Mat> A;
  std::vector<PetscReal> coordinates;
};

// Five points, with the conductivity `of(x, y, is_vertical)` on each edge.
Own<Mat> diffusion(PetscInt edge, const std::function<PetscReal(PetscInt, PetscInt, bool)> &of) {
  Own<Mat> A = Grid{edge}.matrix();
  PetscInt first = 0, end = 0;
  OK(MatGetOwnershipRange(A, &first, &end));
  OK(MatZeroEntries(A));
  for (PetscInt row = first; row < end; ++row) {
    for (const auto [dx, dy] : {std::array<PetscInt, 2>{-1, 0}, {1, 0}, {0, -1}, {0, 1}}) {
      const PetscInt x = row % edge + dx, y = row / edge + dy;
      const PetscReal conductivity = of(x + (dx < 0 ? 1 : 0), y + (dy < 0 ? 1 : 0), dy != 0);
      OK(MatSetValue(A, row, row, conductivity, ADD_VALUES));
      if (x >= 0 && x < edge && y >= 0 && y < edge) OK(MatSetValue(A, row, x + y * edge, -conductivity, ADD_VALUES));
    }
  }
  assemble(A);
  return A;
}

TEST(Gamg, ScalarProblems) {
  expect_as_good_as_stock(Grid{70, 0, 0}.matrix(), "-ksp_type cg");
  expect_as_good_as_stock(Grid{60, 0.15, 0}.matrix(), "-ksp_type gmres");
  expect_as_good_as_stock(Grid{40, 0, 0.01, false, world_size() > 1}.matrix(), "-ksp_type cg");
  expect_as_good_as_stock(Grid{40, 0, 0.01, false, false, 2}.matrix(), "-ksp_type cg");
  const auto jumps = diffusion(60, [](PetscInt x, PetscInt y, bool) { return (x / 15 + y / 15) % 2 == 0 ? 100 : 1; });
  expect_as_good_as_stock(jumps, "-ksp_type cg");
  OK(MatScale(jumps, -1));
  expect_as_good_as_stock(jumps, "-ksp_type gmres -pc_gamg_threshold 0.02");
}

TEST(Gamg, AThresholdFollowsAnisotropy) {
  const auto A = diffusion(60, [](PetscInt, PetscInt, bool is_vertical) { return is_vertical ? 1e-3F : 1; });
  const auto with = expect_as_good_as_stock(A, "-ksp_type cg -pc_gamg_threshold 0.05");
  const auto without = expect_as_good_as_stock(A, "-ksp_type cg");
  EXPECT_LT(2 * solve_once(with, image_of_wave(A), "").iterations,
            solve_once(without, image_of_wave(A), "").iterations);
}

TEST(Gamg, DirichletAndPenaltyRows) {
  for (const bool is_penalty : {false, true}) {
    const auto A = Grid{40, 0, 0, true}.matrix();
    PetscInt first = 0, end = 0;
    OK(MatGetOwnershipRange(A, &first, &end));
    std::vector<PetscInt> fixed;
    for (PetscInt row = (first + 39) / 40 * 40; row < end; row += 40) fixed.push_back(row);
    if (!is_penalty) OK(MatZeroRowsColumns(A, static_cast<PetscInt>(fixed.size()), fixed.data(), 1, nullptr, nullptr));
    for (const PetscInt row : fixed) OK(MatSetValue(A, row, row, is_penalty ? by_precision(1e20, 1e6) : 0, ADD_VALUES));
    assemble(A);
    expect_as_good_as_stock(A, "-ksp_type cg");
    expect_as_good_as_stock(A, "-ksp_type cg -pc_gamg_threshold 0");
  }
}

TEST(Gamg, DirichletRowsWhoseColumnsStay) {
  for (const PetscReal diagonal : {1.0, 1e-3}) {
    const auto A = Grid{40, 0, 0, true}.matrix();
    PetscInt first = 0, end = 0;
    OK(MatGetOwnershipRange(A, &first, &end));
    std::vector<PetscInt> fixed;
    for (PetscInt row = first; row < end; ++row) {
      if (row % 40 == 0 || row % 40 == 39 || row < 40) fixed.push_back(row);
    }
    OK(MatSetOption(A, MAT_KEEP_NONZERO_PATTERN, PETSC_TRUE));
    OK(MatZeroRows(A, static_cast<PetscInt>(fixed.size()), fixed.data(), diagonal, nullptr, nullptr));
    expect_as_good_as_stock(A, "-ksp_type gmres");
  }
}

TEST(Gamg, ASingularNeumannProblem) {
  const auto A = Grid{40, 0, 0, true}.matrix();
  Own<MatNullSpace> constants;
  OK(MatNullSpaceCreate(PETSC_COMM_WORLD, PETSC_TRUE, 0, nullptr, constants.out()));
  OK(MatSetNullSpace(A, constants));
  expect_as_good_as_stock(A, "-ksp_type cg -mg_coarse_pc_type svd");
  const auto ksp = gamg_solver(A, own_gamg + "-ksp_type cg");
  EXPECT_LE(solve_once(ksp, image_of_wave(A), "-shellgraph_strict").iterations, 25);
}

TEST(Gamg, Elasticity) {
  Truss truss(36);
  const auto b = image_of_wave(truss.A);
  const auto plain = expect_as_good_as_stock(truss.A, "-ksp_type cg");
  const auto from_coordinates = expect_as_good_as_stock(truss.A, "-ksp_type cg", [&](PC pc) {
    OK(PCSetCoordinates(pc, 2, static_cast<PetscInt>(truss.coordinates.size() / 2), truss.coordinates.data()));
  });
  truss.set_rigid_body_modes();
  const auto from_modes = expect_as_good_as_stock(truss.A, "-ksp_type cg");
  for (KSP ksp : {KSP(from_coordinates), KSP(from_modes)}) {
    PetscInt block_size = 0;
    OK(MatGetBlockSize(level_matrix(ksp, 0), &block_size));
    EXPECT_EQ(block_size, 3);
    EXPECT_LE(solve_once(ksp, b, "").iterations, solve_once(plain, b, "").iterations);
  }
  // Some aggregates are now single nodes, which have fewer unknowns than there are modes.
  expect_as_good_as_stock(truss.A, "-ksp_type cg -pc_gamg_threshold 0.1 -pc_gamg_aggressive_coarsening 0");
}

TEST(Gamg, TheUsualOptionsKeepTheirMeaning) {
  const auto A = Grid{50, 0, 0.001}.matrix();
  const auto rows_at = [](KSP ksp, PetscInt level) {
    PetscInt rows = 0;
    OK(MatGetSize(level_matrix(ksp, level), &rows, nullptr));
    return rows;
  };
  const auto usual = expect_as_good_as_stock(A, "-ksp_type cg");
  EXPECT_LE(rows_at(usual, 0), 50);
  const auto gentle = expect_as_good_as_stock(A, "-ksp_type cg -pc_gamg_aggressive_coarsening 0");
  EXPECT_GT(rows_at(gentle, levels_of(gentle) - 2), 2 * rows_at(usual, levels_of(usual) - 2));
  EXPECT_EQ(levels_of(expect_as_good_as_stock(A, "-ksp_type cg -pc_gamg_coarse_eq_limit 600")), 2);
  EXPECT_EQ(levels_of(expect_as_good_as_stock(A, "-ksp_type cg", [](PC pc) { OK(PCGAMGSetNlevels(pc, 2)); })), 2);
  for (const char *options :
       {"-pc_gamg_agg_nsmooths 0", "-pc_gamg_agg_nsmooths 2", "-pc_gamg_eigenvalues 0.1,2", "-pc_gamg_use_sa_esteig 0",
        "-pc_gamg_esteig_ksp_type cg -pc_gamg_esteig_ksp_max_it 20", "-pc_gamg_parallel_coarse_grid_solver",
        "-mg_levels_ksp_type richardson -mg_levels_pc_type sor", "-mg_levels_pc_type bjacobi",
        "-mg_levels_ksp_max_it 4", "-pc_mg_cycle_type w",
        "-mg_coarse_ksp_type cg -mg_coarse_pc_type jacobi -mg_coarse_ksp_max_it 30 -ksp_type fgmres"})
    expect_as_good_as_stock(A, std::string("-ksp_type cg ") + options);
}

TEST(Gamg, AnUnsupportedOptionIsNamed) {
  const auto A = Grid{20}.matrix();
  for (const std::string option : {"-pc_gamg_asm_use_agg", "-pc_gamg_mat_coarsen_type"}) {
    const std::string all = own_gamg + option + (option.back() == 'e' ? " hem" : "");
    const auto ksp = gamg_solver(A, all);
    const ScopedOptions scoped(all);
    EXPECT_HAS(error_of([&] { return PCSetUp(pc_of(ksp)); }), "does not support " + option);
  }
}

TEST(Gamg, OptionsForGamgsLayoutChangeNothing) {
  const auto A = Grid{20}.matrix();
  const auto b = image_of_wave(A);
  const Solved expected = solve_once(gamg_solver(A, own_gamg), b, "");
  for (const char *option : {"-pc_gamg_repartition", "-pc_gamg_mis_k_minimum_degree_ordering",
                             "-pc_gamg_coarse_grid_layout_type compact", "-pc_gamg_rank_reduction_factors 1,1"})
    EXPECT_EQ(distance(solve_once(gamg_solver(A, own_gamg + option), b, "-shellgraph_strict").x, expected.x), 0);
}

// Conditions of size 1 on the walls, around equations of size 1e-5.
TEST(Gamg, RowsOfVeryDifferentSizes) {
  if (is_single) GTEST_SKIP() << "The small rows would be lost in the rounding of the large ones.";
  constexpr PetscInt edge = 40;
  const auto A = Grid{edge}.matrix();
  PetscInt first = 0, end = 0;
  OK(MatGetOwnershipRange(A, &first, &end));
  OK(MatZeroEntries(A));
  for (PetscInt row = first; row < end; ++row) {
    const bool is_fixed = row % edge == 0 || row % edge == edge - 1, is_wall = row < edge || row >= edge * (edge - 1);
    OK(MatSetValue(A, row, row, is_fixed || is_wall ? 1 : 4e-5F, INSERT_VALUES));
    if (!is_fixed && is_wall) OK(MatSetValue(A, row, row < edge ? row + edge : row - edge, -1, INSERT_VALUES));
    for (const PetscInt column : {row - edge, row - 1, row + 1, row + edge}) {
      if (!is_fixed && !is_wall) OK(MatSetValue(A, row, column, -1e-5F, INSERT_VALUES));
    }
  }
  assemble(A);
  expect_as_good_as_stock(A, "-ksp_type gmres");
}

TEST(Gamg, TheFinestSmootherHasTheBoundsOfItsOwnMatrix) {
  const auto A = Grid{30, 0, 0.001}.matrix(), P = Grid{30, 0, 0.001}.matrix();
  const auto b = image_of_wave(A);
  const auto ksp = gamg_solver(A, own_gamg + "-ksp_type cg");
  OK(KSPSetOperators(ksp, A, P));
  const Solved first = solve_once(ksp, b, "-shellgraph_strict");
  OK(MatScale(P, 0.5));
  EXPECT_LE(distance(solve_once(ksp, b, "-shellgraph_strict").x, first.x), by_precision(1e-4, 5e-2));
}

TEST(Gamg, ANanInTheFirstMatrixIsForgotten) {
  const auto A = Grid{30, 0, 0.001}.matrix(), sound = Grid{30, 0, 0.001}.matrix();
  const auto b = image_of_wave(A);
  const auto ksp = gamg_solver(A, own_gamg);
  if (world_rank() == 0) OK(MatSetValue(A, 40, 40, NAN, INSERT_VALUES));
  assemble(A);
  OK(KSPSolve(ksp, b, copy_of(b)));
  EXPECT_LT(reason_of(ksp), 0);
  OK(MatCopy(sound, A, SAME_NONZERO_PATTERN));
  EXPECT_LE(distance(solve_once(ksp, b, "-shellgraph_strict").x, solve_once(gamg_solver(A, own_gamg), b, "").x),
            by_precision(1e-6, 1e-2));
}

TEST(Gamg, SettingsInCodeOutlastTheChoiceOfType) {
  Truss truss(12);
  const auto ksp = gamg_solver(truss.A, "-pc_type gamg");
  OK(PCGAMGSetNSmooths(pc_of(ksp), 0));
  OK(PCSetCoordinates(pc_of(ksp), 2, static_cast<PetscInt>(truss.coordinates.size() / 2), truss.coordinates.data()));
  const ScopedOptions option(own_gamg);
  for (int repeat = 0; repeat < 2; ++repeat) OK(KSPSetFromOptions(ksp));
  solve_once(ksp, image_of_wave(truss.A), "-shellgraph_strict");
  Mat interpolation = nullptr;
  PetscInt vectors = 0;
  MatInfo info{};
  OK(PCMGGetInterpolation(pc_of(ksp), levels_of(ksp) - 1, &interpolation));
  OK(MatGetBlockSizes(interpolation, nullptr, &vectors));
  OK(MatGetInfo(interpolation, MAT_GLOBAL_SUM, &info));
  EXPECT_EQ(vectors, 3);
  EXPECT_LE(info.nz_used, 2 * 12 * 12 * 3);
}

TEST(Gamg, TheSetUpFollowsItsSolversPrefixedOptions) {
  const auto A = Grid{40, 0, 0.001}.matrix();
  const auto ksp = gamg_solver(A, "");
  OK(KSPSetOptionsPrefix(ksp, "heat_"));
  {
    const ScopedOptions lent("-heat_pc_type gamg -heat_pc_gamg_type shellgraph -heat_shellgraph_memory_limit 30000");
    OK(KSPSetFromOptions(ksp));
  }
  OK(KSPSetUp(ksp));
  EXPECT_HAS(text_of(ShellGraphView), "stock set-up: PC gamg (heat_): Out of memory");
}

TEST(Gamg, PetscCanUseTheLevels) {
  const auto A = Grid{40, 0, 0.001, false, false, 2}.matrix();
  const auto b = image_of_wave(A);
  const std::function<PetscErrorCode(PC)> changes[] = {[](PC pc) { return PCJacobiSetType(pc, PC_JACOBI_ROWL1); },
                                                       [](PC pc) { return PCJacobiSetType(pc, PC_JACOBI_ROWMAX); },
                                                       [](PC pc) { return PCSetType(pc, PCBJACOBI); }};
  for (const auto &change : changes) {
    const auto ksp = gamg_solver(A, own_gamg + "-ksp_type fgmres");
    const Solved first = solve_once(ksp, b, "");
    KSP smoother = nullptr;
    OK(PCMGGetSmoother(pc_of(ksp), 1, &smoother));
    OK(change(pc_of(smoother)));
    EXPECT_LE(distance(solve_once(ksp, b, "").x, first.x), by_precision(1e-4, 5e-2));
  }
  for (const std::string maij : {"0", "1"}) {
    if (maij == "1" && std::string(matrix_type()) != MATAIJ) continue;  // PETSc has no such product on the GPU.
    const std::string options = words({"-pc_type hmg -pc_hmg_use_subspace_coarsening -pc_hmg_use_matmaij", maij,
                                       "-hmg_inner_pc_type gamg -hmg_inner_pc_gamg_type shellgraph"});
    solve_once(gamg_solver(A, options), b, options);
  }
}

TEST(Gamg, OneRankReadsALevelsRows) {
  const auto A = Grid{40, 0, 0.001}.matrix();
  const auto ksp = gamg_solver(A, own_gamg);
  OK(KSPSetUp(ksp));
  Mat level = level_matrix(ksp, levels_of(ksp) - 2);
  const auto first_entry = [&] {
    PetscInt length = 0;
    const PetscInt row = 0, *columns = nullptr;
    const PetscScalar *values = nullptr;
    PetscScalar value = 0;
    if (world_rank() > 0) return value;
    OK(MatGetRow(level, row, &length, &columns, &values));
    OK(MatGetValues(level, 1, &row, 1, columns + length - 1, &value));
    EXPECT_EQ(value, values[length - 1]);
    OK(MatRestoreRow(level, row, &length, &columns, &values));
    return value;
  };
  const PetscScalar on_device = first_entry();
  EXPECT_TRUE(is_only_on_device(level));
  OK(MatScale(level, 2));
  EXPECT_EQ(first_entry(), on_device + on_device);
}

TEST(Gamg, ALevelGivesItsArrays) {
  const auto A = Grid{40, 0, 0.001}.matrix();
  const auto ksp = gamg_solver(A, own_gamg);
  OK(KSPSetUp(ksp));
  Mat level = level_matrix(ksp, levels_of(ksp) - 2), interpolation = nullptr;
  PetscScalar *values = nullptr, first = 0;
  if (world_size() > 1) {
    EXPECT_HAS(error_of([&] { return MatSeqAIJGetArray(level, &values); }), "for sequential AIJ matrices");
    return;
  }
  PetscInt longest[2] = {};
  OK(MatGetValue(level, 0, 0, &first));
  OK(MatSeqAIJGetMaxRowNonzeros(level, &longest[0]));
  ASSERT_TRUE(is_only_on_device(level));
  OK(MatSeqAIJGetArray(level, &values));
  EXPECT_EQ(values[0], first);
  OK(MatSeqAIJRestoreArray(level, &values));
  OK(MatSeqAIJGetMaxRowNonzeros(level, &longest[1]));
  EXPECT_EQ(longest[0], longest[1]);

  OK(PCMGGetInterpolation(pc_of(ksp), levels_of(ksp) - 1, &interpolation));
  ASSERT_TRUE(is_only_on_device(interpolation));
  PetscScalar *entries = nullptr;
  OK(MatSeqAIJGetCSRAndMemType(interpolation, nullptr, nullptr, &entries, nullptr));
  EXPECT_NE(entries, nullptr);
}

TEST(Gamg, AnInterpolationIsRepeatedForSeveralComponents) {
  const auto A = Grid{40, 0, 0.001}.matrix(MATAIJ);
  const auto ksp = gamg_solver(A, own_gamg);
  OK(KSPSetUp(ksp));
  Mat interpolation = nullptr;
  Own<Mat> repeated, expected;
  OK(PCMGGetInterpolation(pc_of(ksp), levels_of(ksp) - 1, &interpolation));
  ASSERT_TRUE(is_only_on_device(interpolation));
  if (world_size() == 1) {
    EXPECT_HAS(error_of([&] { return MatCreateMAIJ(interpolation, 2, repeated.out()); }), "call MatConvert");
    OK(PetscObjectDereference(reinterpret_cast<PetscObject>(interpolation)));  // The failed call has kept one.
    OK(MatConvert(interpolation, MATAIJ, MAT_INPLACE_MATRIX, &interpolation));
  }
  OK(MatCreateMAIJ(interpolation, 2, repeated.out()));
  OK(MatCreateMAIJ(interpolation, 2, expected.out()));
  const auto x = wavy_vector(repeated), y = wavy_vector(repeated, 1, true), z = copy_of(y);
  OK(MatMult(repeated, x, y));
  OK(MatMult(expected, x, z));
  EXPECT_EQ(distance(y, z), 0);
}

TEST(Gamg, LevelsAreMadeOnlyWhenAskedFor) {
  const auto A = Grid{50, 0.1, 0.001}.matrix();
  const auto b = image_of_wave(A);
  const auto ksp = gamg_solver(A, own_gamg);
  const Solved recorded = solve_once(ksp, b, "-shellgraph_strict");
  const PetscInt top = levels_of(ksp) - 1;
  Mat interpolation = nullptr;
  OK(PCMGGetInterpolation(pc_of(ksp), top, &interpolation));
  EXPECT_HAS(view_of(ksp), "Complexity:");
  EXPECT_TRUE(is_only_on_device(level_matrix(ksp, top - 1)) && is_only_on_device(interpolation));
  Own<Mat> expected;
  OK(MatPtAP(A, interpolation, MAT_INITIAL_MATRIX, PETSC_DETERMINE, expected.out()));
  Own<Mat> actual;
  OK(MatDuplicate(level_matrix(ksp, top - 1), MAT_COPY_VALUES, actual.out()));
  EXPECT_LE(distance(actual, expected), 10 * rounding);
  for (const char *options : {"-ksp_shellgraph 0", "-shellgraph_strict"}) {
    const Solved again = solve_once(ksp, b, options);
    EXPECT_EQ(again.iterations, recorded.iterations);
    EXPECT_LE(distance(again.x, recorded.x), by_precision(1e-10, 1e-3));
  }
}

TEST(Gamg, TheSameInputGivesTheSameBits) {
  const Truss truss(24);
  truss.set_rigid_body_modes();
  const auto b = image_of_wave(truss.A);
  EXPECT_EQ(distance(solve_once(gamg_solver(truss.A, own_gamg), b, "").x,
                     solve_once(gamg_solver(truss.A, own_gamg), b, "").x),
            0);
}

// Scaling the matrix by 4 is exact, so the replayed set-up must give the same solve with a quarter of the solution.
TEST(Gamg, NewValuesReplayTheNumericPart) {
  for (const std::string smoother : {"", "-mg_levels_pc_type sor"}) {
    const auto A = Grid{40, 0, 0.001}.matrix();
    const auto b = image_of_wave(A);
    const auto ksp = gamg_solver(A, std::string(own_gamg).append("-ksp_type cg ").append(smoother));
    const Solved first = solve_once(ksp, b, smoother);
    for (const std::string options : {"", "-ksp_shellgraph 0", ""}) {
      OK(MatScale(A, 4));
      OK(VecScale(first.x, 0.25));
      const Solved next = solve_once(ksp, b, options);
      EXPECT_LE(distance(next.x, first.x), by_precision(1e-10, 1e-3)) << smoother << options;
      if (options.empty() && is_only_on_device(level_matrix(ksp, 1))) {
        EXPECT_EQ(next.counts.records, 0);
      }
    }
    OK(MatShift(A, 50));
    EXPECT_LE(solve_once(ksp, b, "").iterations, first.iterations);
  }
}

TEST(Gamg, ANewPatternOrNoReuseBuildsNewLevels) {
  const auto A = Grid{40, 0, 0.001}.matrix(), larger = Grid{56, 0, 0.001}.matrix();
  const auto ksp = gamg_solver(A, own_gamg + "-ksp_type cg -pc_gamg_reuse_interpolation 0");
  const auto expect_as_if_new = [&](Mat matrix) {
    const auto b = image_of_wave(matrix);
    EXPECT_EQ(distance(solve_once(ksp, b, "").x, solve_once(gamg_solver(matrix, own_gamg + "-ksp_type cg"), b, "").x),
              0);
  };
  expect_as_if_new(A);
  OK(MatShift(A, 0.5));
  expect_as_if_new(A);
  OK(KSPReset(ksp));
  OK(KSPSetOperators(ksp, larger, larger));
  expect_as_if_new(larger);
}

TEST(Gamg, InsideBlocksAndFields) {
  const auto A = Grid{50, 0, 0.01, false, false, 2}.matrix();
  const auto b = image_of_wave(A);
  for (const std::string outer : {"-pc_type bjacobi -sub_pc_type gamg -sub_pc_gamg_type ",
                                  "-pc_type fieldsplit -fieldsplit_pc_type gamg -fieldsplit_pc_gamg_type "}) {
    const Solved expected = solve_once(gamg_solver(A, outer + "agg"), b, outer + "agg");
    const Solved actual =
        solve_once(gamg_solver(A, outer + "shellgraph"), b, outer + "shellgraph -ksp_shellgraph -shellgraph_strict");
    EXPECT_EQ(actual.counts.solves, 1);
    EXPECT_LE(actual.iterations, expected.iterations * 5 / 4);
    EXPECT_LE(distance(actual.x, expected.x), by_precision(1e-4, 5e-2));
  }
}

TEST(Gamg, TooLittleMemoryFallsBackAndSaysSo) {
  const auto A = Grid{40, 0, 0.001}.matrix();
  const auto b = image_of_wave(A);
  const auto ksp = gamg_solver(A, own_gamg);
  const Solved expected = solve_once(gamg_solver(A, "-pc_type gamg"), b, "");
  for (int step = 0; step < 2; ++step) {
    EXPECT_LE(distance(solve_once(ksp, b, "-shellgraph_memory_limit 30000").x, expected.x), by_precision(1e-6, 1e-2));
    OK(MatScale(A, 1 + PETSC_MACHINE_EPSILON));
  }
  EXPECT_HAS(text_of(ShellGraphView), "stock set-up: PC gamg: Out of memory");
}

}  // namespace
