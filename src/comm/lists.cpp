#include "comm/lists.hpp"

#include <algorithm>
#include <numeric>

#include "comm/together.hpp"

namespace shellgraph {

Ownership::Ownership(MPI_Comm comm, std::int64_t owned) {
  const int ranks = ranks_of(comm);
  starts_.resize(ranks + 1);
  expect_all_ranks(comm);
  SG_MPI(MPI_Allgather(&owned, 1, MPI_INT64_T, starts_.data() + 1, 1, MPI_INT64_T, comm));
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
}

int Ownership::owner_of(std::int64_t index) const {
  return static_cast<int>(std::upper_bound(starts_.begin(), starts_.end(), index) - starts_.begin()) - 1;
}

// Only the lengths go to all ranks. A list that is empty costs no message.
std::vector<GlobalIndices> exchange_lists(MPI_Comm comm, const std::vector<GlobalIndices> &lists) {
  const auto ranks = static_cast<int>(lists.size());
  std::vector<int> sent(ranks), received(ranks);
  for (int rank = 0; rank < ranks; ++rank) sent[rank] = static_cast<int>(lists[rank].size());
  const auto add_length = [](std::size_t total, const GlobalIndices &list) { return total + list.size(); };
  expect_all_ranks(comm);
  SG_MPI(MPI_Alltoall(sent.data(), 1, MPI_INT, received.data(), 1, MPI_INT, comm));
  if (std::max(std::accumulate(lists.begin(), lists.end(), std::size_t{0}, add_length),
               std::accumulate(received.begin(), received.end(), std::size_t{0})) > max_local_size)
    throw Error(Error::Kind::memory, "An exchange has too many entries for 32-bit indices");
  std::vector<GlobalIndices> result(received.begin(), received.end());
  std::vector<MPI_Request> requests;
  requests.reserve(2 * lists.size());
  expect_all_ranks(comm);
  for (int rank = 0; rank < ranks; ++rank) {
    if (received[rank] > 0)
      SG_MPI(
          MPI_Irecv(result[rank].data(), received[rank], MPI_INT64_T, rank, list_tag, comm, &requests.emplace_back()));
    if (sent[rank] > 0)
      SG_MPI(MPI_Isend(lists[rank].data(), sent[rank], MPI_INT64_T, rank, list_tag, comm, &requests.emplace_back()));
  }
  SG_MPI(MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE));
  return result;
}

std::vector<GlobalIndices> lists_at_root(MPI_Comm comm, GlobalIndices list) {
  const int ranks = ranks_of(comm);
  std::vector<GlobalIndices> lists(ranks);
  lists.front() = std::move(list);
  return exchange_lists(comm, lists);
}

}  // namespace shellgraph
