// Runs the tests on all ranks, with the backend and transport that the command line names.
#include "support.hpp"

int main(int argc, char **argv) {
  testing::InitGoogleTest(&argc, argv);
  PetscCall(PetscInitialize(&argc, &argv, nullptr, nullptr));
  if (!has_gpu() && backend() != "host") return finish_without_gpu();
  const int status = RUN_ALL_TESTS();
  PetscCall(PetscFinalize());
  return status;
}
