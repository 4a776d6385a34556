#pragma once

#include <mpi.h>

#include <string>
#include <type_traits>
#include <vector>

#include "runtime/error.hpp"
#include "runtime/types.hpp"

#define SG_MPI(call) ::shellgraph::check_mpi((call), #call)

namespace shellgraph {

constexpr double default_timeout_in_seconds = 30;

inline void check_mpi(int status, const char *call) {
  if (status == MPI_SUCCESS) return;
  const std::string text = call;
  throw Error(Error::Kind::mpi, text.substr(0, text.find('(')) + " failed with MPI error " + std::to_string(status));
}

inline int rank_in(MPI_Comm comm) {
  int rank = 0;
  SG_MPI(MPI_Comm_rank(comm, &rank));
  return rank;
}

inline int ranks_of(MPI_Comm comm) {
  int ranks = 0;
  SG_MPI(MPI_Comm_size(comm, &ranks));
  return ranks;
}

// Scalars travel as their real parts.
inline MPI_Datatype mpi_real() { return std::is_same_v<Real, float> ? MPI_FLOAT : MPI_DOUBLE; }

inline bool mpi_is_finalized() {
  int finalized = 0;
  MPI_Finalized(&finalized);
  return finalized != 0;
}

// Polls until `is_done()`, and says whether that was in time. A long gap between two polls means that this process was
// suspended, probably with the whole job, so it counts as a short one.
template <class IsDone>
bool poll_within(double seconds, const IsDone &is_done) {
  constexpr double longest_counted_gap = 0.05;
  double waited = 0;
  for (double last_poll = MPI_Wtime(); !is_done();) {
    if (waited > seconds) return false;
    const double now = MPI_Wtime();
    waited += smaller(now - last_poll, longest_counted_gap);
    last_poll = now;
  }
  return true;
}

inline bool are_complete(MPI_Request *requests, std::size_t count) {
  int done = 0;
  SG_MPI(MPI_Testall(static_cast<int>(count), requests, &done, MPI_STATUSES_IGNORE));
  return done != 0;
}

inline bool complete_within(double seconds, MPI_Request *requests, int count) {
  return poll_within(seconds, [&] { return are_complete(requests, count); });
}

// Owns a communicator, which may be null.
struct OwnedComm {
  OwnedComm() = default;
  OwnedComm(const OwnedComm &) = delete;
  OwnedComm &operator=(const OwnedComm &) = delete;
  ~OwnedComm() {
    if (comm != MPI_COMM_NULL && !mpi_is_finalized()) MPI_Comm_free(&comm);
  }

  MPI_Comm comm = MPI_COMM_NULL;
};

// Messages with different tags may be under way at the same time.
enum MessageTag : int { halo_tag = 1, list_tag, sum_tag, overlapped_sum_tag };

// Replaces each value by the largest that any rank has in its place.
inline void keep_largest(MPI_Comm comm, double *values, int count) {
  if (ranks_of(comm) > 1) SG_MPI(MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_DOUBLE, MPI_MAX, comm));
}

}  // namespace shellgraph
