#include "comm/halo_plan.hpp"

#include <algorithm>
#include <numeric>

#include "comm/lists.hpp"

namespace shellgraph {

HaloPlan::HaloPlan(const Group &group, Index owned, const std::vector<std::int64_t> &ghosts)
    : ghost_count(static_cast<Index>(ghosts.size())) {
  const Ownership ownership(group.comm, owned);
  if (!std::is_sorted(ghosts.begin(), ghosts.end())) {
    ghost_places.resize(ghosts.size());
    std::iota(ghost_places.begin(), ghost_places.end(), 0);
    std::sort(ghost_places.begin(), ghost_places.end(), [&](Index a, Index b) { return ghosts[a] < ghosts[b]; });
  }
  std::vector<GlobalIndices> wanted(group.size);
  for (Index k = 0; k < ghost_count; ++k) {
    const std::int64_t ghost = ghosts[place_of(k)];
    const int owner = ownership.owner_of(ghost);
    wanted[owner].push_back(ghost - ownership.first_of(owner));
  }
  const std::vector<GlobalIndices> asked_for = exchange_lists(group.comm, wanted);
  Index first_received = 0;
  for (int rank = 0; rank < group.size; ++rank) {
    const auto sent = static_cast<Index>(asked_for[rank].size()), received = static_cast<Index>(wanted[rank].size());
    if (sent == 0 && received == 0) continue;
    neighbours.push_back({rank, static_cast<Index>(send_indices.size()), sent, first_received, received});
    send_indices.insert(send_indices.end(), asked_for[rank].begin(), asked_for[rank].end());
    first_received += received;
  }
}

}  // namespace shellgraph
