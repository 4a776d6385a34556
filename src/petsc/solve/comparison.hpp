// -shellgraph_compare: repeats a recorded solve in PETSc, and prints both times. All calls are collective.
#pragma once

#include "petsc/solve/recorded_solve.hpp"

namespace shellgraph {

class Comparison {
 public:
  // Just before the recorded solve.
  explicit Comparison(KSP ksp);
  // Just after it. The KSP keeps the recorded solve's results.
  void finish(PetscErrorCode (*stock_solve)(KSP), const RecordedSolve &recorded) const;

 private:
  double time_of_stock_solve(PetscErrorCode (*stock_solve)(KSP)) const;

  KSP ksp_;
  Owned<Vec> guess_;
  double start_;
};

}  // namespace shellgraph
