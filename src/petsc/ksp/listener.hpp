// Passes the reports of one solver on to its monitors, its residual history and its view of the reason.
#pragma once

#include "petsc/internals/solver.hpp"
#include "solvers/settings.hpp"

namespace shellgraph {

class Listener {
 public:
  Listener(KSP ksp, bool keeps_history) : ksp_(ksp), keeps_history_(keeps_history) {}

  KSP ksp() const { return ksp_; }
  // Not collective.
  void take(const Report &report);

 private:
  KSP ksp_;
  bool keeps_history_;
  TrueNorms true_norms_;  // The latest that were reported.
};

}  // namespace shellgraph
