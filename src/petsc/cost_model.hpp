// How the backend `auto` chooses between a recorded solve and stock PETSc's. All ranks get the same answer.
#pragma once

#include <petscksp.h>

#include <string>

namespace shellgraph {

class CostModel {
 public:
  // Collective. Why the next solve is better left to PETSc, or nothing.
  std::string objection(KSP ksp) const;

  // Collective. `seconds` is the whole solve's, with all that was recorded or refreshed for it.
  void note_stock_solve(KSP ksp, double seconds);
  void note_recorded_solve(KSP ksp, double seconds);

 private:
  double stock_seconds_ = 0;
  double stock_seconds_an_iteration_ = 0;
  bool has_recorded_ = false;
  int slower_in_a_row_ = 0;
};

}  // namespace shellgraph
