// Decisions and failures that all ranks must share, or some would wait for the others without end.
#pragma once

#include <exception>

#include "comm/mpi.hpp"

namespace shellgraph {

inline bool on_any_rank(MPI_Comm comm, bool value) {
  int ranks = 0;
  int any = value ? 1 : 0;
  SG_MPI(MPI_Comm_size(comm, &ranks));
  if (ranks > 1) SG_MPI(MPI_Allreduce(MPI_IN_PLACE, &any, 1, MPI_INT, MPI_MAX, comm));
  return any != 0;
}

// If the code throws on one rank, after its last communication, this throws on all.
template <class Local>
void together(MPI_Comm comm, const Local &local) {
  std::exception_ptr failure;
  try {
    local();
  } catch (...) {
    failure = std::current_exception();
  }
  if (!on_any_rank(comm, failure != nullptr)) return;
  if (failure) std::rethrow_exception(failure);
  throw Error(Error::Kind::state, "Another rank failed; its own message gives the cause");
}

// The text of the lowest rank that has one, on all ranks.
inline std::string first_text(MPI_Comm comm, std::string text) {
  int rank = 0;
  int ranks = 0;
  SG_MPI(MPI_Comm_rank(comm, &rank));
  SG_MPI(MPI_Comm_size(comm, &ranks));
  if (ranks == 1) return text;
  int source = text.empty() ? ranks : rank;
  SG_MPI(MPI_Allreduce(MPI_IN_PLACE, &source, 1, MPI_INT, MPI_MIN, comm));
  if (source == ranks) return text;
  int length = static_cast<int>(text.size());
  SG_MPI(MPI_Bcast(&length, 1, MPI_INT, source, comm));
  text.resize(length);
  SG_MPI(MPI_Bcast(text.data(), length, MPI_CHAR, source, comm));
  return text;
}

}  // namespace shellgraph
