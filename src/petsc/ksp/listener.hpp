// Passes the reports of one solver on to its monitors, its residual history and its view of the reason.
#pragma once

#include "petsc/internals/solver.hpp"
#include "petsc/reading/reading.hpp"

namespace shellgraph {

// Monitors may differ from rank to rank. Gives the needs of the first rank that has any.
ObserverNeeds agree_on_needs(Reading &reading, Agreement &agreement, ObserverNeeds own);
// Has a solve measure the true residual, as far as that is needed.
void measure_for(ObserverNeeds needs, Structure &structure);

class Listener {
 public:
  // The KSP is null if only other ranks have it. `keeper` tells an inner solver from the others.
  Listener(KSP ksp, bool keeps_history, PetscObject keeper = nullptr)
      : ksp_(ksp), keeper_(keeper), keeps_history_(keeps_history) {}

  PetscObject keeper() const { return keeper_; }
  // Not collective.
  void take(const Report &report);

 private:
  KSP ksp_;
  PetscObject keeper_;
  bool keeps_history_;
  TrueNorms true_norms_;  // The latest that were reported.
};

}  // namespace shellgraph
