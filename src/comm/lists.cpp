#include "comm/lists.hpp"

#include <algorithm>
#include <numeric>

#include "comm/together.hpp"

namespace shellgraph {

Ownership::Ownership(MPI_Comm comm, std::int64_t owned) {
  int ranks = 0;
  SG_MPI(MPI_Comm_size(comm, &ranks));
  starts_.resize(ranks + 1);
  expect_all_ranks(comm);
  SG_MPI(MPI_Allgather(&owned, 1, MPI_INT64_T, starts_.data() + 1, 1, MPI_INT64_T, comm));
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
}

int Ownership::owner_of(std::int64_t index) const {
  return static_cast<int>(std::upper_bound(starts_.begin(), starts_.end(), index) - starts_.begin()) - 1;
}

std::vector<GlobalIndices> exchange_lists(MPI_Comm comm, const std::vector<GlobalIndices> &lists) {
  const std::size_t ranks = lists.size();
  std::vector<int> sent, received(ranks), first_sent(ranks), first_received(ranks);
  GlobalIndices outgoing;
  for (const GlobalIndices &list : lists) {
    sent.push_back(static_cast<int>(list.size()));
    outgoing.insert(outgoing.end(), list.begin(), list.end());
  }
  expect_all_ranks(comm);
  SG_MPI(MPI_Alltoall(sent.data(), 1, MPI_INT, received.data(), 1, MPI_INT, comm));
  GlobalIndices incoming(std::accumulate(received.begin(), received.end(), std::size_t{0}));
  if (std::max(outgoing.size(), incoming.size()) > max_local_size)
    throw Error(Error::Kind::memory, "An exchange has too many entries for 32-bit indices");
  std::exclusive_scan(sent.begin(), sent.end(), first_sent.begin(), 0);
  std::exclusive_scan(received.begin(), received.end(), first_received.begin(), 0);
  expect_all_ranks(comm);
  SG_MPI(MPI_Alltoallv(outgoing.data(), sent.data(), first_sent.data(), MPI_INT64_T, incoming.data(), received.data(),
                       first_received.data(), MPI_INT64_T, comm));
  std::vector<GlobalIndices> result(ranks);
  for (std::size_t rank = 0; rank < ranks; ++rank)
    result[rank].assign(incoming.begin() + first_received[rank],
                        incoming.begin() + first_received[rank] + received[rank]);
  return result;
}

}  // namespace shellgraph
