// Tries a transport out, with numbers whose right values each rank knows.
#pragma once

#include "comm/transport.hpp"

namespace shellgraph {

// Collective. Each rank exchanges a pattern with the ranks on its node and with the two next to it, and all add some
// sums. Says whether everything arrived whole on all ranks.
bool delivers_patterns(const Group &group, const Node &node, Transport &transport);

// Seconds for one exchange in a replayed loop, on the slowest rank.
struct Latencies {
  double halo, sum;
};

// Collective. The halo is the one above. Throws if a number arrives wrong.
Latencies measure_latencies(const Group &group, const Node &node, Transport &transport);

}  // namespace shellgraph
