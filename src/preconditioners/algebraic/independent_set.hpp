// What the searches for independent sets share. They decide in rounds, by priorities that are hashes of global numbers.
// So a result depends neither on the order in which threads run, nor on how the rows are split among the ranks.
#pragma once

#include "comm/communicator.hpp"
#include "comm/together.hpp"
#include "kernels/arrays.hpp"

namespace shellgraph {

// A node's key is its priority while it is undecided, the same with the top bit if it is a member, and otherwise zero.
using Key = std::uint32_t;
constexpr Key member_bit = 1U << 31U;

SG_HD inline bool is_undecided(Key key) { return key != 0 && key < member_bit; }

// Each step is reversible on 31 bits, so the priorities of 2³¹ nodes are distinct and not zero. A tie between more
// would only let two neighbours in.
SG_HD inline Key priority_of(std::int64_t node) {
  Key key = static_cast<Key>(node % (member_bit - 1)) + 1;
  for (int round = 0; round < 3; ++round) {
    key = key * 0x2C1B3C6DU & ~member_bit;
    key ^= key >> 15U;
  }
  return key;
}

// Collective. `round(flag)` must set the flag if it is not null, and a node is still undecided.
template <class Round>
void repeat_until_decided(const Communicator &ranks, const Round &round) {
  constexpr int rounds_between_waits = 4;
  for (bool goes_on = true; goes_on;) {
    const Buffer<int> is_unfinished(ranks.device(), 1);
    for (int k = 1; k <= rounds_between_waits; ++k) round(k == rounds_between_waits ? is_unfinished.data() : nullptr);
    goes_on = on_any_rank(ranks.comm(), read_one(*ranks.device(), is_unfinished.data()) != 0);
  }
}

// Collective. Gives the members among the first `owned` keys global numbers, and the other nodes -1. `numbers` gets as
// many entries as there are keys. The result is this rank's count of members.
Index number_members(const Communicator &ranks, Index owned, const Buffer<Key> &keys, Buffer<std::int64_t> &numbers);

}  // namespace shellgraph
