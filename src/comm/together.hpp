// Decisions and failures that all ranks must share, or some would wait for the others without end.
#pragma once

#include <array>

#include "comm/mpi.hpp"

namespace shellgraph {

inline int largest_on_any_rank(MPI_Comm comm, int value) {
  int ranks = 0;
  SG_MPI(MPI_Comm_size(comm, &ranks));
  if (ranks > 1) SG_MPI(MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_MAX, comm));
  return value;
}

template <std::size_t count>
std::array<double, count> largest_on_any_rank(MPI_Comm comm, std::array<double, count> values) {
  SG_MPI(MPI_Allreduce(MPI_IN_PLACE, values.data(), count, MPI_DOUBLE, MPI_MAX, comm));
  return values;
}

inline bool on_any_rank(MPI_Comm comm, bool value) { return largest_on_any_rank(comm, value ? 1 : 0) != 0; }

// Memory is short, and all ranks throw this together, so they can fall back.
struct AgreedShortage : Error {
  explicit AgreedShortage(const std::string &message) : Error(Kind::memory, message) {}
};

// How long a rank that has failed waits to tell the others.
void set_patience_after_failure(double seconds);
// The two halves of together(). The first is called while an exception is handled.
[[noreturn]] void announce_failure(MPI_Comm comm);
void announce_success(MPI_Comm comm);

// If the code throws on one rank, after its last communication, this throws on all.
template <class Local>
void together(MPI_Comm comm, const Local &local) {
  try {
    local();
  } catch (...) {
    announce_failure(comm);
  }
  announce_success(comm);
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
