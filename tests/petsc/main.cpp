// Runs the tests on all ranks, with the backend and transport that the command line names.
#include "support.hpp"

namespace {

// A test's counts must not depend on what earlier tests have recorded.
class CacheEmptier : public testing::EmptyTestEventListener {
  void OnTestEnd(const testing::TestInfo & /*test*/) override { empty_cache(); }
};

}  // namespace

int main(int argc, char **argv) {
  testing::InitGoogleTest(&argc, argv);
  PetscCall(PetscInitialize(&argc, &argv, nullptr, nullptr));
  if (!has_gpu() && backend() != "host") return finish_without_gpu();
  testing::UnitTest::GetInstance()->listeners().Append(new CacheEmptier);
  const int status = RUN_ALL_TESTS();
  PetscCall(PetscFinalize());
  return status;
}
