// A program that runs on several ranks.
#pragma once

#include <exception>

#include "comm/communicator.hpp"
#include "comm/together.hpp"
#include "runtime/program.hpp"

namespace shellgraph {

class Recorder : public Program {
 public:
  explicit Recorder(CommunicatorPtr ranks);

  // The ranks that sums and host steps involve at this point of the recording.
  const Communicator &ranks() const { return *current_; }
  bool is_on_all_ranks() const { return current_ == all_.get(); }

  // A host step of the application's or PETSc's. It may take any time, or fail on one rank, so the ranks meet after it.
  void callback(std::function<void()> code);
  // Runs on all ranks after they have met.
  std::function<void(bool is_first_run)> after_callback;

  // Records steps that involve no other rank, and that may differ between the ranks. `self` holds just this rank.
  // Say whether any rank has callbacks among them: the ranks then meet at the end.
  void on_own_rank(const CommunicatorPtr &self, bool any_rank_has_callbacks, const Recording &body);

  int gathered_solves = 0;  // How many have been recorded. See GatheredSolve.

  // Whether a sum can travel during other steps, and would gain by it. Only one can at a time.
  bool can_overlap_sum() const { return !is_during_sum_ && ranks().transport().overlapped_sum(); }
  void during_sum(const Recording &body);

 private:
  CommunicatorPtr all_;
  const Communicator *current_;
  bool is_during_sum_ = false;
  std::exception_ptr own_failure_;  // Of a callback on this rank alone, until the ranks meet.
};

}  // namespace shellgraph
