// Hands out mailboxes that all ranks of a node can write to. Mapping is slow, so they are cut from a few slabs.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "comm/node.hpp"
#include "comm/peer/mailbox.hpp"
#include "comm/peer/shared_slab.hpp"

namespace shellgraph {

class Mailboxes {
 public:
  // Every rank's mailbox, by rank on the node, as this process addresses it. Dropping it frees this rank's for reuse.
  using Addresses = std::shared_ptr<const std::vector<Slot *>>;

  Mailboxes(GroupPtr group, NodePtr node) : group_(std::move(group)), node_(std::move(node)) {}

  // Collective over the whole group. The mailboxes are zeroed, and may differ in size. Fails on all ranks or on none.
  Addresses open(std::size_t numbers);
  // Keeps the mailboxes from being reused. After a timeout, the late rank may still write to them.
  void forbid_reuse();

 private:
  struct Place {
    std::size_t slab;
    std::size_t offset;
  };

  void add_slabs(std::size_t size);
  void clear(char *memory, std::size_t size) const;

  GroupPtr group_;
  NodePtr node_;
  int rank_ = node_->rank(), ranks_ = node_->size();
  std::vector<std::vector<std::unique_ptr<SharedSlab>>> slabs_;  // By generation, then rank.
  std::size_t used_ = 0;                                         // Of this rank's newest slab.
  std::multimap<std::size_t, Place> spare_;
};

}  // namespace shellgraph
