#include "comm/node.hpp"

#include <algorithm>

namespace shellgraph {

Node::Node(const Group &group, int most_ranks) {
  OwnedComm real;
  expect_all_ranks(group.comm);
  SG_MPI(MPI_Comm_split_type(group.comm, MPI_COMM_TYPE_SHARED, group.rank, MPI_INFO_NULL, &real.comm));
  SG_MPI(MPI_Comm_split(real.comm, most_ranks > 0 ? group.rank / most_ranks : 0, group.rank, &within_.comm));
  rank_ = rank_in(comm());
  const int ranks = ranks_of(comm());
  SG_MPI(MPI_Comm_split(group.comm, rank_ == 0 ? 0 : MPI_UNDEFINED, group.rank, &leaders_.comm));
  members_.resize(ranks);
  is_any_shared_ = on_any_rank(group.comm, ranks > 1);
  SG_MPI(MPI_Allgather(&group.rank, 1, MPI_INT, members_.data(), 1, MPI_INT, comm()));
}

std::optional<int> Node::rank_of(int rank_in_group) const {
  const auto found = std::lower_bound(members_.begin(), members_.end(), rank_in_group);
  if (found == members_.end() || *found != rank_in_group) return std::nullopt;
  return static_cast<int>(found - members_.begin());
}

}  // namespace shellgraph
