// Watches a recorded solve in which the plugin has built a multigrid's levels. It has them coarsened again once the
// iterations have grown. If they stand in for another preconditioner, it also sees to it that no solve is lost by that.
#pragma once

#include "petsc/solve/recorded_solve.hpp"

namespace shellgraph {

// All is collective. For any other solve, it does nothing.
class MultigridGuard {
 public:
  // Between `prepare` and `solve`.
  MultigridGuard(KSP ksp, RecordedSolve &recorded);

  // After `solve`. If it gives false, the KSP is as it was before, and must be prepared and solved again, now with new
  // levels or with the preconditioners that the program has asked for.
  bool accepts_result();

 private:
  std::string flaw_of_result();
  std::string flaw_of_inner_solvers() const;
  std::string flaw_of_true_residual();
  PetscReal norm_of_residual(Vec x) const;
  void note_wear(const WatchedMultigrid &watched) const;
  bool coarsen_again() const;
  void start_again();

  KSP ksp_;
  RecordedSolve &recorded_;
  bool has_stand_in_ = false;
  Owned<Vec> guess_;  // Null if it is zero.
};

}  // namespace shellgraph
