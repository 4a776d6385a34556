// The backend `auto` for one KSP: describes its solves to the cost model.
#pragma once

#include <petscksp.h>

#include <cstdint>
#include <functional>
#include <string>

#include "comm/communicator.hpp"
#include "tuning/cost_model.hpp"

namespace shellgraph {

class AutoBackend {
 public:
  // Collective, and does not start CUDA. If the choice is stock PETSc, this gives the cause, and otherwise nothing.
  std::string choose(KSP ksp, bool has_operators_ready);
  // Not collective. Checks that choice against what is known only once CUDA has started, such as whether ranks share a
  // GPU. Throws NotRecordable.
  void confirm(KSP ksp, const Communicator &ranks);
  const char *reason_to_record() const { return reason_to_record_; }

  // Collective. Runs a solve for which the choice was stock PETSc. True if it has been given up, and is to be recorded.
  bool gives_up_on(KSP ksp, const std::function<void()> &stock_solve);

  // Call one of these after each solve, so that the next choice knows its iteration count.
  void note_stock_solve(KSP ksp);
  void note_recorded_solve(KSP ksp);

  // At PetscFinalize().
  static void forget_all_solves();

 private:
  std::string ask_model(KSP ksp);

  CostModel model_;
  Workload work_;
  const char *reason_to_record_ = nullptr;
  std::uint64_t matrix_stamp_ = 0, solver_stamp_ = 0;
  Cost own_iteration_;  // On this rank.
  bool was_recorded_ = false;
};

}  // namespace shellgraph
