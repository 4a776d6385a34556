// Decisions and failures that all ranks must share, or some would wait for the others without end.
#pragma once

#include <array>
#include <exception>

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

// If the code throws on one rank, after its last communication, this throws on all.
template <class Local>
void together(MPI_Comm comm, const Local &local) {
  enum { succeeded, lacked_memory, failed };
  int outcome = succeeded;
  std::exception_ptr failure;
  try {
    local();
  } catch (const Error &error) {
    outcome = error.kind() == Error::Kind::memory ? lacked_memory : failed;
    failure = std::current_exception();
  } catch (...) {
    outcome = failed;
    failure = std::current_exception();
  }
  const int worst = largest_on_any_rank(comm, outcome);
  if (worst == succeeded) return;
  if (worst == outcome) std::rethrow_exception(failure);
  // A caller may fall back when memory is short, so that kind must be the same on all ranks.
  if (worst == lacked_memory) throw Error(Error::Kind::memory, "Out of memory on another rank");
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
