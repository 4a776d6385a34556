#include "petsc/solve/watched_solve.hpp"

#include "petsc/base/vectors.hpp"
#include "petsc/internals/solver.hpp"
#include "runtime/scoped.hpp"

namespace shellgraph {
namespace {

struct Watch {
  ConvergenceTest test;
  const GiveUpRule &gives_up;
  std::vector<double> norms;
  bool has_given_up = false;
};

PetscErrorCode test_and_watch(KSP ksp, PetscInt iteration, PetscReal norm, KSPConvergedReason *reason, void *context) {
  return SG_BOUNDARY([&] {
    Watch &watch = *static_cast<Watch *>(context);
    SG_PETSC(watch.test.function(ksp, iteration, norm, reason, watch.test.context));
    if (*reason != KSP_CONVERGED_ITERATING) return;
    watch.norms.resize(iteration + 1, norm);
    watch.has_given_up = watch.has_given_up || watch.gives_up(watch.norms, fields_of(ksp).target_norm);
    if (watch.has_given_up) *reason = KSP_DIVERGED_ITS;
  });
}

}  // namespace

// Richardson and LSQR act differently under a test that is not PETSc's own.
bool would_notice_restart(KSP ksp) {
  return has_monitors(ksp) || history_capacity_of(ksp) > 0 || test_of(ksp).function != KSPConvergedDefault ||
         norm_type_of(ksp) == KSP_NORM_NONE || has_type(ksp, {KSPRICHARDSON, KSPLSQR});
}

bool solve_or_give_up(KSP ksp, const std::function<void()> &solve, const GiveUpRule &gives_up) {
  const SolveFields fields = fields_of(ksp);
  Owned<Vec> guess;
  if (get(KSPGetInitialGuessNonzero, ksp)) {
    guess = duplicate(fields.x);
    SG_PETSC(VecCopy(fields.x, guess));
  }
  Watch watch{test_of(ksp), gives_up, {}};
  {
    const Scoped function(fields.test_function, &test_and_watch);
    const Scoped context(fields.test_context, static_cast<void *>(&watch));
    solve();
  }
  if (!watch.has_given_up) return false;
  SG_PETSC(guess ? VecCopy(guess, fields.x) : VecZeroEntries(fields.x));
  fields.reason = KSP_CONVERGED_ITERATING;
  fields.iterations = 0;
  return true;
}

}  // namespace shellgraph
