// Solves that take a path of their own from two million rows on.
#include "support.hpp"

namespace {

// A large CG updates x only in every other iteration. So it must end well after an odd and an even one, also if that
// iteration fails. Of two ranks, only the second has so many rows.
TEST(Large, CgAgreesWithStockWhereverItEnds) {
  if (!runs_large_tests()) GTEST_SKIP();
  const auto A = Grid{world_size() == 1 ? 1420 : 1830}.matrix();
  const auto b = wavy_vector(A);
  const std::string cg = "-ksp_type cg -pc_type jacobi ";
  for (const char *options : {"-ksp_max_it 1", "-ksp_max_it 4 -ksp_norm_type none",
                              "-ksp_max_it 5 -ksp_norm_type natural", "-ksp_rtol 0.02 -ksp_initial_guess_nonzero"})
    SolverPair(A, cg + options).expect_recorded(b);

  SolverPair pair(A, cg);
  for (const auto &[shift, failing_iteration] : {std::pair(-2.0, 3), {-0.5, 2}}) {
    OK(MatShift(A, shift));
    pair.expect_recorded(b);
    EXPECT_EQ(pair.last.reason, KSP_DIVERGED_INDEFINITE_MAT);
    EXPECT_EQ(pair.last.iterations, failing_iteration);
  }
}

}  // namespace
