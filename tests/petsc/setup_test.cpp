// The parts of multigrid's set-up that run on the device once a solve has been recorded.
#include "support.hpp"

namespace {

KSP smoother_of(KSP ksp, PetscInt level) {
  KSP smoother = nullptr;
  OK(PCMGGetSmootherDown(pc_of(ksp), level, &smoother));
  return smoother;
}

// How many times PETSc has done something, as -log_view would say.
class EventCount {
 public:
  explicit EventCount(const char *name) {
    OK(PetscLogDefaultBegin());
    OK(PetscLogEventGetId(name, &event_));
    start_ = total();
  }

  int since() const { return total() - start_; }

 private:
  int total() const {
    PetscEventPerfInfo info{};
    OK(PetscLogEventGetPerfInfo(PETSC_DETERMINE, event_, &info));
    return info.count;
  }

  PetscLogEvent event_ = 0;
  int start_ = 0;
};

void change_values(Mat A, int step) {
  const auto scales = wavy_vector(A, static_cast<PetscReal>(step + 2));
  OK(VecShift(scales, 20));
  OK(VecScale(scales, 0.05));
  OK(MatDiagonalScale(A, scales, scales));
}

const std::string gamg = "-pc_type gamg -pc_gamg_reuse_interpolation -pc_gamg_coarse_eq_limit 30";

TEST(SetUp, NewValuesNeedNoneOfPetscsProductsOrSolves) {
  for (const char *variant : {" -ksp_type cg -mg_levels_esteig_ksp_type cg", "", " -mg_levels_pc_type sor"}) {
    const auto A = Grid{24, 0, 0.01}.matrix(MATAIJ);
    const auto b = wavy_vector(A), x = copy_of(b);
    SolverPair pair(A, gamg + variant);
    pair.expect_recorded(b);
    for (int step = 0; step < 3; ++step) {
      change_values(A, step);
      const EventCount products("MatMult"), solves("MatSolve");
      const Counted counted;
      OK(PCSetUp(pc_of(pair.ours)));
      EXPECT_EQ(products.since(), 0) << variant;
      EXPECT_EQ(counted.since().solves + counted.since().records, 0);
      OK(KSPSolve(pair.stock, b, x));
      const int stocks_solves = solves.since();
      const EventCount again("MatSolve");
      EXPECT_EQ(pair.expect_recorded(b).records, 0);
      EXPECT_EQ(again.since(), stocks_solves) << "The coarse inverse must take none";
    }
  }
}

TEST(SetUp, PetscsCoarseMatricesAreNeverStale) {
  const auto A = Grid{24, 0.2, 0.01}.matrix(MATAIJ);
  SolverPair pair(A, gamg);
  pair.expect_recorded(wavy_vector(A));
  for (int step = 0; step < 3; ++step) {
    change_values(A, step);
    pair.configure([](KSP ksp) { return PCSetUp(pc_of(ksp)); });
    Mat fine = nullptr, coarse = nullptr, interpolation = nullptr;
    OK(KSPGetOperators(smoother_of(pair.ours, 1), &fine, nullptr));
    OK(KSPGetOperators(smoother_of(pair.ours, 0), &coarse, nullptr));
    OK(PCMGGetInterpolation(pc_of(pair.ours), 1, &interpolation));
    Own<Mat> expected;
    OK(MatPtAP(fine, interpolation, MAT_INITIAL_MATRIX, PETSC_DETERMINE, expected.out()));
    EXPECT_LE(distance(coarse, expected), 10 * rounding);
    if (step != 1) pair.expect_recorded(wavy_vector(A));  // Without a solve, the next set-up is PETSc's again.
  }
}

TEST(SetUp, CoarseInversesOfAllKindsOfFactors) {
  for (const char *coarse :
       {"", " -mg_coarse_sub_pc_factor_mat_ordering_type rcm", " -mg_coarse_pc_type redundant",
        " -pc_gamg_parallel_coarse_grid_solver -mg_coarse_sub_pc_type lu -mg_coarse_ksp_type preonly"}) {
    const auto A = Grid{20, 0.2, 0.01}.matrix(MATAIJ);
    SolverPair pair(A, gamg + coarse);
    for (const bool transposed : {false, true}) {
      pair.transposed = transposed;
      pair.expect_recorded(wavy_vector(A));
      change_values(A, 0);
      pair.expect_recorded(wavy_vector(A));
    }
  }
}

}  // namespace
