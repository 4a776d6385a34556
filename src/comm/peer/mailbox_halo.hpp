// A halo that kernels exchange through mailboxes: directly with the neighbours on the node, and through the relay with
// the others.
#pragma once

#include "comm/mpi/relay.hpp"
#include "comm/peer/mailboxes.hpp"
#include "comm/transport.hpp"

namespace shellgraph {

// What all exchanges of one transport use.
struct PostOffice {
  GroupPtr group;
  NodePtr node;
  std::optional<Mailboxes> mailboxes;  // Nothing if every rank is alone on its node.
  std::shared_ptr<Relay> relay;        // Null if there is only one node.
  Watchdog watchdog{};
};

// Collective. Gives null on a rank without neighbours.
std::unique_ptr<Halo> make_mailbox_halo(std::shared_ptr<PostOffice> office, const HaloPlan &plan);

}  // namespace shellgraph
