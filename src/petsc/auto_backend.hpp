// The backend `auto` for one KSP: describes its solves to the cost model. All calls are collective.
#pragma once

#include <petscksp.h>

#include <cstdint>

#include "solvers/cost_model.hpp"

namespace shellgraph {

class AutoBackend {
 public:
  // Does not start CUDA.
  CostModel::Choice choose(KSP ksp);

  // After the solve that was chosen for. `seconds` is this rank's, with all that was recorded or refreshed.
  void note_stock_solve(KSP ksp, double seconds);
  void note_recorded_solve(KSP ksp, double seconds);

 private:
  double levels_of(Mat P);

  CostModel model_;
  Workload work_;
  std::uint64_t matrix_stamp_ = 0, pattern_stamp_ = 0;
  double levels_ = 0;
};

}  // namespace shellgraph
