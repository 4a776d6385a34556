// A recorded Krylov solve.
#pragma once

#include <functional>

#include "operators/operator.hpp"
#include "runtime/executor.hpp"
#include "solvers/settings.hpp"

namespace shellgraph {

struct SolveState;

// Runs the application's monitors and test on an iterate in the device's memory. Says whether to stop.
using HostCheck = std::function<bool(const Progress &progress, const Scalar *iterate)>;

class Solver {
 public:
  Solver(const CommunicatorPtr &ranks, const Structure &structure, const OperatorPtr &matrix,
         const OperatorPtr &preconditioner, const HostCheck &host_check);

  // Whether replays from now on go step by step, although the device has graphs.
  void prefer_stream(bool prefers);
  Executor::Change prepare() { return executor().prepare(); }
  bool fits_in_graph() const { return record_->fits_in_graph(); }

  // Returns the number of launches. The solve has ended when the stream is idle.
  int start(const Settings &settings, StreamView stream, std::function<void()> after_wait = nullptr);
  const Progress &result() const { return *result_; }

  // This rank's, for the last solve.
  double flops() const { return flops_an_iteration_ * result_->iterations; }

 private:
  Executor &executor() const { return stream_executor_ ? *stream_executor_ : *executor_; }

  std::shared_ptr<Recorder> record_;
  std::unique_ptr<Executor> executor_, stream_executor_;
  SolveState *state_;
  Progress *result_;
  double flops_an_iteration_;
};

}  // namespace shellgraph
