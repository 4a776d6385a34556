#include "petsc/solve/precision_trial.hpp"

#include "petsc/base/objects.hpp"

namespace shellgraph {
namespace {

struct TimedSolve {
  double seconds;
  int iterations;
};

// The second run counts, since the first loads the kernels.
TimedSolve time_solve(const Communicator &ranks, Solver &solver, Settings settings) {
  const DevicePtr &device = ranks.device();
  const Scalar *guess = settings.x;
  Buffer<Scalar> x;
  Buffer<Outcomes> outcomes;
  together(ranks.comm(), [&] {
    x = Buffer<Scalar>(device, solver.operators().preconditioner->rows());
    outcomes = Buffer<Outcomes>(device, 1, Memory::mapped);
  });
  settings.x = x.data();
  settings.outcomes = outcomes.data();
  double seconds = 0;
  for (int run = 0; run < 2; ++run) {
    together(ranks.comm(), [&] {
      if (!settings.guess_is_zero) device->copy(x.data(), guess, x.size() * sizeof(Scalar));
    });
    const double start = MPI_Wtime();
    solver.start(settings, device->stream());
    solver.finish();
    seconds = MPI_Wtime() - start;
    ranks.check_no_timeout_anywhere();
  }
  return {seconds, outcomes.data()->latest.iterations};
}

}  // namespace

void compare_precisions(KSP ksp, const CommunicatorPtr &ranks, Solver &narrow, Settings settings) {
  Structure structure = narrow.structure();
  structure.has_narrow_preconditioner = false;
  settings.drop_outputs();
  std::optional<Solver> wide;
  together(ranks->comm(), [&] { wide.emplace(ranks, structure, narrow.operators(), nullptr); });
  const TimedSolve in_double = time_solve(*ranks, *wide, settings), in_single = time_solve(*ranks, narrow, settings);
  SG_PETSC(
      PetscPrintf(comm_of(ksp),
                  "shellgraph: single precision in %s: gain %.2f; %.3f ms for %d iterations, and in double %.3f ms "
                  "for %d\n",
                  describe(ksp).c_str(), in_double.seconds / in_single.seconds, 1e3 * in_single.seconds,
                  in_single.iterations, 1e3 * in_double.seconds, in_double.iterations));
}

}  // namespace shellgraph
