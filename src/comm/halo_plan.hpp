// Who sends which entries of a distributed vector to whom, so that each rank gets its ghosts.
#pragma once

#include <cstdint>
#include <vector>

#include "comm/group.hpp"

namespace shellgraph {

struct HaloPlan {
  // A rank is the neighbour of its neighbours, even if entries flow one way only.
  struct Neighbour {
    int rank;
    Index first_sent, sent;
    Index first_received, received;
  };

  // Collective. This rank owns `owned` entries, and wants those with the global indices `ghosts`, in any order.
  HaloPlan(const Group &group, Index owned, const std::vector<std::int64_t> &ghosts);

  // The place among the ghosts of the k-th entry that arrives.
  Index place_of(Index k) const { return ghost_places.empty() ? k : ghost_places[k]; }

  Index ghost_count;
  std::vector<Neighbour> neighbours;
  std::vector<Index> send_indices;
  // Entries arrive in the order of their global indices. This gives each one's place among the ghosts, and is empty
  // if the two orders are the same.
  std::vector<Index> ghost_places;
};

}  // namespace shellgraph
