// Captures a callback that may well fail to be captured, which is then no error and leaves nothing behind.
#pragma once

#include <optional>

#include "petsc/base/objects.hpp"
#include "runtime/cuda/snapshot.hpp"

namespace shellgraph {

struct TrialCapture {
  // Collective on `comm`, the communicator of the callback's objects. With `uses_canary`, a launch on the legacy stream
  // fails even beside a non-blocking stream.
  TrialCapture(MPI_Comm comm, cudaStream_t stream, bool uses_canary, const std::function<void()> &callback);

  std::optional<Snapshot> snapshot;
  std::string problem;  // With its cure, and the same on all ranks. If there is none, there is a snapshot.
  // Another thread that waits for the device spoils a capture too, so another try may succeed.
  bool may_have_been_disturbed = false;
};

}  // namespace shellgraph
