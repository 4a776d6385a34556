#include "comm/halo.hpp"

#include <numeric>

namespace shellgraph {

HaloPlan::HaloPlan(const Communicator &ranks, Index owned, const std::vector<std::int64_t> &ghosts)
    : ghost_count(static_cast<Index>(ghosts.size())) {
  const int size = ranks.size();
  std::vector<std::int64_t> starts(size + 1);
  const std::int64_t mine = owned;
  SG_MPI(MPI_Allgather(&mine, 1, MPI_INT64_T, starts.data() + 1, 1, MPI_INT64_T, ranks.comm()));
  std::partial_sum(starts.begin(), starts.end(), starts.begin());

  std::vector<int> received(size);
  std::vector<Index> wanted;
  int owner = 0;
  for (const std::int64_t ghost : ghosts) {
    while (ghost >= starts[owner + 1]) ++owner;
    ++received[owner];
    wanted.push_back(static_cast<Index>(ghost - starts[owner]));
  }
  std::vector<int> sent(size);
  SG_MPI(MPI_Alltoall(received.data(), 1, MPI_INT, sent.data(), 1, MPI_INT, ranks.comm()));
  std::vector<int> first_ghost(size + 1);
  std::vector<int> first_sent(size + 1);
  std::partial_sum(received.begin(), received.end(), first_ghost.begin() + 1);
  std::partial_sum(sent.begin(), sent.end(), first_sent.begin() + 1);
  send_indices.resize(first_sent.back());
  SG_MPI(MPI_Alltoallv(wanted.data(), received.data(), first_ghost.data(), MPI_INT32_T, send_indices.data(),
                       sent.data(), first_sent.data(), MPI_INT32_T, ranks.comm()));
  for (int rank = 0; rank < size; ++rank) {
    if (sent[rank] > 0 || received[rank] > 0) {
      neighbours.push_back({rank, first_sent[rank], sent[rank], first_ghost[rank], received[rank]});
    }
  }
}

std::unique_ptr<Halo> Halo::create(const CommunicatorPtr &ranks, Index owned, const std::vector<std::int64_t> &ghosts) {
  if (ranks->size() == 1) return nullptr;
  const HaloPlan plan(*ranks, owned, ghosts);
  auto halo = ranks->uses_peer() ? create_peer_halo(ranks, plan) : create_mpi_halo(ranks, plan);
  return plan.neighbours.empty() ? nullptr : std::move(halo);
}

}  // namespace shellgraph
