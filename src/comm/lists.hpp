// The exchanges of indices that set a distributed structure up. They go through the host, and are collective.
#pragma once

#include <cstdint>
#include <vector>

#include "comm/mpi.hpp"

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

// Sends the list to the first rank, and gives the list from each rank. On the others these are all empty.
std::vector<GlobalIndices> lists_at_root(MPI_Comm comm, GlobalIndices list);

}  // namespace shellgraph
