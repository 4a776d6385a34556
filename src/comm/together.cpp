#include "comm/together.hpp"

#include <memory>
#include <optional>

namespace shellgraph {
namespace {

enum Outcome : int { succeeded, lacked_memory, failed };

double patience_in_seconds = default_timeout_in_seconds;

// The others may wait for a failed rank in a collective that it has skipped, so it waits only for a time, and then
// gives nothing. The reduction stays open, for ranks that were only slow.
std::optional<int> worst_outcome(MPI_Comm comm, Outcome outcome) {
  int ranks = 0;
  SG_MPI(MPI_Comm_size(comm, &ranks));
  if (ranks == 1) return outcome;
  auto worst = std::make_unique<int>(outcome);
  MPI_Request request = MPI_REQUEST_NULL;
  SG_MPI(MPI_Iallreduce(MPI_IN_PLACE, worst.get(), 1, MPI_INT, MPI_MAX, comm, &request));
  if (outcome == succeeded) {
    SG_MPI(MPI_Wait(&request, MPI_STATUS_IGNORE));
  } else if (!complete_within(patience_in_seconds, &request, 1)) {
    [[maybe_unused]] const int *left_to_mpi = worst.release();
    return std::nullopt;
  }
  return *worst;
}

}  // namespace

void set_patience_after_failure(double seconds) { patience_in_seconds = seconds; }

void announce_failure(MPI_Comm comm) {
  try {
    throw;
  } catch (const Error &error) {
    const Outcome outcome = error.kind() == Error::Kind::memory ? lacked_memory : failed;
    if (worst_outcome(comm, outcome) == lacked_memory) throw AgreedShortage(error.what());
    // Even if it was agreed among fewer ranks, a shortage must not pass for that here.
    throw Error(error.kind(), error.what());
  } catch (...) {
    worst_outcome(comm, failed);
    throw;
  }
}

void announce_success(MPI_Comm comm) {
  const auto worst = worst_outcome(comm, succeeded);
  if (worst == lacked_memory) throw AgreedShortage("Out of memory on another rank");
  if (worst == failed) throw Error(Error::Kind::state, "Another rank failed; its own message gives the cause");
}

}  // namespace shellgraph
