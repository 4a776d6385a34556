// Decisions and failures that all ranks must share. Otherwise some would wait for the others without end.
//
// Every function here that involves other ranks makes the same kind of reduction. So a rank that fails between two of
// them can still tell the others, whichever one they are waiting in, and they then throw too.
#pragma once

#include <string>

#include "comm/mpi.hpp"

namespace shellgraph {

// Memory is short, and all ranks throw this together, so they can all fall back.
struct AgreedShortage : Error {
  explicit AgreedShortage(const std::string &message) : Error(Kind::memory, message) {}
};

int largest_on_any_rank(MPI_Comm comm, int value);
inline bool on_any_rank(MPI_Comm comm, bool value) { return largest_on_any_rank(comm, value ? 1 : 0) != 0; }
// Call this just before a plain MPI collective. It throws if another rank has failed, and so will never join that one.
inline void expect_all_ranks(MPI_Comm comm) { largest_on_any_rank(comm, 0); }
// Gives all ranks the text of the lowest rank that has one.
std::string first_text(MPI_Comm comm, std::string text);

// Whether the error only says that another rank has failed.
bool is_failure_elsewhere(const std::exception &error);

// How long a rank that has failed waits to tell the others.
void set_patience_after_failure(double seconds);
// Tells the other ranks of the exception that is being handled, unless they know already, and throws it on.
[[noreturn]] void announce_failure(MPI_Comm comm);

// If the code throws on one rank, this throws on all.
template <class Code>
void together(MPI_Comm comm, const Code &code) {
  try {
    code();
  } catch (...) {
    announce_failure(comm);
  }
  expect_all_ranks(comm);
}

}  // namespace shellgraph
