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

// Says whether the requests completed in time.
inline bool complete_within(double seconds, MPI_Request *requests, int count) {
  const double start = MPI_Wtime();
  for (int done = 0;;) {
    const bool is_late = MPI_Wtime() - start > seconds;
    SG_MPI(MPI_Testall(count, requests, &done, MPI_STATUSES_IGNORE));
    if (done != 0 || is_late) return done != 0;
  }
}

inline void free_requests(std::vector<MPI_Request> &requests) {
  if (mpi_is_finalized()) return;
  for (auto &request : requests) MPI_Request_free(&request);
}

}  // namespace shellgraph
