// After a replay, leaves the inner solvers as stock PETSc would have left them.
#pragma once

#include "petsc/ksp/inner_counts.hpp"
#include "petsc/reading/reading.hpp"

namespace shellgraph {

// Only its constructor allocates. After a replay the ranks do not meet again, so they would not hear of a failure.
class InnerResults {
 public:
  explicit InnerResults(std::vector<InnerSolver> solvers = {});

  // The device must be idle. In shared teams this is collective, and gives the members their owner's.
  void take(const Team &team);
  // Passes on what was taken since the last call. `result` is that of the solve around them, if there is one.
  // Collective if some solver has failed. Returns the solvers' floating-point operations.
  double deliver(KSP outermost, const Progress &result);
  void forget_failures() const;

  const std::vector<InnerSolver> &solvers() const { return solvers_; }

  // For -ksp_error_if_not_converged on an inner solver.
  bool holds_back_errors = false, has_held_back_error = false;

 private:
  std::vector<InnerSolver> solvers_;
  InnerCounts counts_;
  std::vector<KrylovState::Results> results_, of_stateful_;
};

// Gives a KSP the result of one of its solves. Collective if that has met NaN or Inf, which may stem from a failed
// preconditioner on some rank.
void deliver_result(KSP ksp, const Progress &result);

// For KSPLSQRGetNorms(), KSPCGGetNormD() and KSPCGGetObjFcn().
void deliver_method_results(KSP ksp, const Progress &progress);

// For -ksp_error_if_not_converged.
[[noreturn]] void throw_not_converged(KSP ksp, KSPConvergedReason reason);

}  // namespace shellgraph
