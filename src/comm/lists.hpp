// The exchanges of indices that set a distributed structure up. They go through the host, and are collective.
#pragma once

#include <cstdint>
#include <numeric>
#include <type_traits>
#include <vector>

#include "comm/mpi.hpp"
#include "comm/together.hpp"

namespace shellgraph {

using GlobalIndices = std::vector<std::int64_t>;

// The ranks own consecutive ranges of some global indices.
class Ownership {
 public:
  Ownership(MPI_Comm comm, std::int64_t owned);

  std::int64_t first_of(int rank) const { return starts_[rank]; }
  std::int64_t total() const { return starts_.back(); }
  int owner_of(std::int64_t index) const;

 private:
  GlobalIndices starts_;
};

// Sends each rank its list, and gives the list from each rank.
std::vector<GlobalIndices> exchange_lists(MPI_Comm comm, const std::vector<GlobalIndices> &lists);

// Gives the ranks' lists one after the other.
template <class T>
std::vector<T> lists_of_all_ranks(MPI_Comm comm, const std::vector<T> &own) {
  static_assert(std::is_trivially_copyable_v<T>);
  const int ranks = ranks_of(comm);
  const auto own_bytes = static_cast<int>(own.size() * sizeof(T));
  std::vector<int> bytes(ranks), starts(ranks + 1);
  expect_all_ranks(comm);
  SG_MPI(MPI_Allgather(&own_bytes, 1, MPI_INT, bytes.data(), 1, MPI_INT, comm));
  std::partial_sum(bytes.begin(), bytes.end(), starts.begin() + 1);
  std::vector<T> all(starts.back() / sizeof(T));
  expect_all_ranks(comm);
  SG_MPI(MPI_Allgatherv(own.data(), own_bytes, MPI_BYTE, all.data(), bytes.data(), starts.data(), MPI_BYTE, comm));
  return all;
}

// Sends the list to the first rank, and gives the list from each rank. On the others these are all empty.
std::vector<GlobalIndices> lists_at_root(MPI_Comm comm, GlobalIndices list);

}  // namespace shellgraph
