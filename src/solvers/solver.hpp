// A recorded Krylov solve.
#pragma once

#include <functional>
#include <optional>

#include "operators/operator.hpp"
#include "runtime/executor.hpp"
#include "solvers/settings.hpp"

namespace shellgraph {

struct SolveState;

// What monitors and convergence tests can ask for in the middle of a solve. All are in the device's memory.
struct Iterate {
  const Scalar *solution;
  const Scalar *stored_solution;  // What PETSc's form of the method would have in the solution vector at this point.
  std::optional<const Scalar *> residual;  // The method's own, if PETSc hands that out in place of b - A x.
};

// Runs the application's monitors and test. Says whether to stop.
using HostCheck = std::function<bool(const Progress &progress, const Iterate &iterate)>;

class Solver {
 public:
  Solver(const CommunicatorPtr &ranks, const Structure &structure, const OperatorPtr &matrix,
         const OperatorPtr &preconditioner, const HostCheck &host_check);

  Recorder &recorder() const { return *record_; }

  // Whether replays from now on go step by step, although the device has graphs.
  void prefer_stream(bool prefers);
  Executor::Change prepare() { return executor().prepare(); }
  bool fits_in_graph() const { return record_->fits_in_graph(); }

  // Returns the number of launches. The solve has ended when the stream is idle.
  int start(const Settings &settings, StreamView stream, std::function<void()> after_wait = nullptr);

  // On this rank.
  double flops_an_iteration() const { return flops_an_iteration_; }

 private:
  Executor &executor() const { return stream_executor_ ? *stream_executor_ : *executor_; }

  std::shared_ptr<Recorder> record_;
  std::unique_ptr<Executor> executor_, stream_executor_;
  SolveState *state_;
  double flops_an_iteration_;
};

}  // namespace shellgraph
