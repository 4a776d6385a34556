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

// Scalars travel as their real parts.
inline MPI_Datatype mpi_real() { return std::is_same_v<Real, float> ? MPI_FLOAT : MPI_DOUBLE; }

inline bool mpi_is_finalized() {
  int finalized = 0;
  MPI_Finalized(&finalized);
  return finalized != 0;
}

// Says whether the requests completed in time. A long gap between two polls means that this process was suspended,
// probably with the whole job, so it counts as a short one.
inline bool complete_within(double seconds, MPI_Request *requests, int count) {
  constexpr double longest_counted_gap = 0.05;
  double waited = 0;
  double last_poll = MPI_Wtime();
  for (int done = 0;;) {
    SG_MPI(MPI_Testall(count, requests, &done, MPI_STATUSES_IGNORE));
    if (done != 0 || waited > seconds) return done != 0;
    const double now = MPI_Wtime();
    waited += smaller(now - last_poll, longest_counted_gap);
    last_poll = now;
  }
}

// Replaces each value by the largest that any rank has in its place.
inline void keep_largest(MPI_Comm comm, double *values, int count) {
  int ranks = 0;
  SG_MPI(MPI_Comm_size(comm, &ranks));
  if (ranks > 1) SG_MPI(MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_DOUBLE, MPI_MAX, comm));
}

}  // namespace shellgraph
