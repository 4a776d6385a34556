#include "comm/halo_plan.hpp"

#include <algorithm>
#include <numeric>

#include "comm/together.hpp"

namespace shellgraph {

HaloPlan::HaloPlan(const Group &group, Index owned, const std::vector<std::int64_t> &ghosts)
    : ghost_count(static_cast<Index>(ghosts.size())) {
  const int size = group.size;
  std::vector<std::int64_t> starts(size + 1);
  const std::int64_t mine = owned;
  expect_all_ranks(group.comm);
  SG_MPI(MPI_Allgather(&mine, 1, MPI_INT64_T, starts.data() + 1, 1, MPI_INT64_T, group.comm));
  std::partial_sum(starts.begin(), starts.end(), starts.begin());

  if (!std::is_sorted(ghosts.begin(), ghosts.end())) {
    ghost_places.resize(ghosts.size());
    std::iota(ghost_places.begin(), ghost_places.end(), 0);
    std::sort(ghost_places.begin(), ghost_places.end(), [&](Index a, Index b) { return ghosts[a] < ghosts[b]; });
  }
  std::vector<int> received(size);
  std::vector<Index> wanted;
  int owner = 0;
  for (Index k = 0; k < ghost_count; ++k) {
    const std::int64_t ghost = ghosts[ghost_places.empty() ? k : ghost_places[k]];
    while (ghost >= starts[owner + 1]) ++owner;
    ++received[owner];
    wanted.push_back(static_cast<Index>(ghost - starts[owner]));
  }
  std::vector<int> sent(size);
  expect_all_ranks(group.comm);
  SG_MPI(MPI_Alltoall(received.data(), 1, MPI_INT, sent.data(), 1, MPI_INT, group.comm));
  std::vector<int> first_received(size + 1);
  std::vector<int> first_sent(size + 1);
  std::partial_sum(received.begin(), received.end(), first_received.begin() + 1);
  std::partial_sum(sent.begin(), sent.end(), first_sent.begin() + 1);
  send_indices.resize(first_sent.back());
  expect_all_ranks(group.comm);
  SG_MPI(MPI_Alltoallv(wanted.data(), received.data(), first_received.data(), MPI_INT32_T, send_indices.data(),
                       sent.data(), first_sent.data(), MPI_INT32_T, group.comm));
  for (int rank = 0; rank < size; ++rank) {
    if (sent[rank] > 0 || received[rank] > 0) {
      neighbours.push_back({rank, first_sent[rank], sent[rank], first_received[rank], received[rank]});
    }
  }
}

}  // namespace shellgraph
