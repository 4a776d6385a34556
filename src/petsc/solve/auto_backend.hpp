// The backend `auto` for one KSP: describes its solves to the cost model.
#pragma once

#include <petscksp.h>

#include <cstdint>
#include <functional>
#include <string>

#include "comm/communicator.hpp"
#include "tuning/cost_model.hpp"

namespace shellgraph {

// Whether the KSP's next set-up will keep the CPU busy for as long as CUDA takes to start.
bool set_up_outlasts_cuda_start(KSP ksp);

class AutoBackend {
 public:
  // Collective, and does not start CUDA. If the choice is stock PETSc, this gives the cause, and otherwise nothing.
  std::string choose(KSP ksp, bool has_operators_ready);
  // Not collective. Checks that choice against what is known only once CUDA has started: how fast the GPUs are, and
  // whether ranks share one. Throws NotRecordable.
  void confirm(KSP ksp, const Communicator &ranks);
  const char *reason_to_record() const { return reason_to_record_; }

  // Collective. Runs a solve for which the choice was stock PETSc. True if it has been given up, and is to be recorded.
  bool gives_up_on(KSP ksp, const std::function<void()> &stock_solve);

  // Call one of these after each solve, so that the next choice knows its iteration count.
  void note_stock_solve(KSP ksp);
  void note_recorded_solve(KSP ksp, bool has_new_program);

  // At PetscFinalize().
  static void forget_all_solves();

 private:
  std::string ask_model(KSP ksp);
  // Takes over what the last solver of the same kind has learnt.
  void inherit_model(KSP ksp);

  History *history_ = nullptr;  // It lives with the KSP's communicator. Null before the first solve.
  std::uint64_t signature_ = 0;
  CostModel model_;
  Workload work_;
  const char *reason_to_record_ = nullptr;
  std::uint64_t matrix_stamp_ = 0, objects_stamp_ = 0;
  Cost own_iteration_;  // On this rank.
  double own_pattern_mark_ = 0;
  bool was_recorded_ = false;
};

}  // namespace shellgraph
