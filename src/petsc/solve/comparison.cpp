#include "petsc/solve/comparison.hpp"

#include "petsc/base/vectors.hpp"
#include "petsc/internals/solver.hpp"
#include "runtime/scoped.hpp"

namespace shellgraph {
namespace {

// A sum is known only once the GPU and all ranks have finished with the vector.
double time_when_complete(Vec v) {
  get(VecSum, v);
  return MPI_Wtime();
}

PetscReal relative_distance(Vec scratch, Vec reference) {
  PetscReal distance = 0, length = 0;
  SG_PETSC(VecAXPY(scratch, -1, reference));
  SG_PETSC(VecNorm(scratch, NORM_2, &distance));
  SG_PETSC(VecNorm(reference, NORM_2, &length));
  return length > 0 ? distance / length : distance;
}

}  // namespace

Comparison::Comparison(KSP ksp) : ksp_(ksp), guess_(duplicate(fields_of(ksp).x)) {
  SG_PETSC(get(KSPGetInitialGuessNonzero, ksp) ? VecCopy(fields_of(ksp).x, guess_) : VecZeroEntries(guess_));
  start_ = time_when_complete(guess_);
}

double Comparison::time_of_stock_solve(PetscErrorCode (*stock_solve)(KSP)) const {
  const SolveFields fields = fields_of(ksp_);
  SG_PETSC(VecCopy(guess_, fields.x));
  fields.reason = KSP_CONVERGED_ITERATING;
  const double start = time_when_complete(fields.x);
  SG_PETSC(stock_solve(ksp_));
  return time_when_complete(fields.x) - start;
}

void Comparison::finish(PetscErrorCode (*stock_solve)(KSP), const RecordedSolve &recorded) const {
  const double recorded_seconds = MPI_Wtime() - start_;
  const SolveFields fields = fields_of(ksp_);
  // PETSc's solve would replace the estimates, and after a failure it might leave errors in the preconditioner.
  const bool has_failed = fields.reason < 0 && fields.reason != KSP_DIVERGED_ITS;
  if (has_failed || get(KSPGetComputeSingularValues, ksp_)) return;
  const Owned<Vec> scratch = duplicate(guess_);
  double stock_seconds = 0;
  PetscInt stock_iterations = 0;
  {
    const Scoped<Vec> x(fields.x, scratch);
    const Scoped reason(fields.reason, fields.reason);
    const Scoped reference(fields.reference_norm, fields.reference_norm),
        target(fields.target_norm, fields.target_norm);
    unobserved(ksp_, [&] {
      time_of_stock_solve(stock_solve);  // The first one makes up for set-ups that were left to it.
      stock_seconds = time_of_stock_solve(stock_solve);
    });
    stock_iterations = fields.iterations;
    recorded.deliver_result_again();
  }
  const double distance = relative_distance(scratch, fields.x);
  SG_PETSC(PetscPrintf(comm_of(ksp_),
                       "shellgraph: compared %s: gain %.2f; recorded %.3f ms for %" PetscInt_FMT
                       " iterations, PETSc %.3f ms for %" PetscInt_FMT "; the answers differ by %.1e\n",
                       describe(ksp_).c_str(), stock_seconds / recorded_seconds, 1e3 * recorded_seconds,
                       fields.iterations, 1e3 * stock_seconds, stock_iterations, distance));
}

}  // namespace shellgraph
