#include "kernels/launch.hpp"
#include "preconditioners/aggregation/aggregates.hpp"
#include "preconditioners/algebraic/independent_set.hpp"

namespace shellgraph {
namespace {

SG_HD Key largest_around(const GraphView &graph, Index node, const Key *keys) {
  Key largest = keys[node];
  graph.for_neighbours(node, [&](Index other) { largest = larger(largest, keys[other]); });
  return largest;
}

// A node becomes a root if it has the largest key within the distance, and drops out if a root has.
void decide_some(const Device &device, const StrengthGraph &strength, int distance, Buffer<Key> &all_keys,
                 Buffer<Key> (&work)[2], int *is_unfinished) {
  const GraphView graph = strength.view();
  strength.exchange().fill_ghosts(all_keys);
  const Key *keys = all_keys.data(), *spread = keys;
  for (int step = 1; step < distance; ++step) {
    Key *next = work[step % 2].data();
    run_for_each(device, graph.nodes, [=] SG_HD(Index node) { next[node] = largest_around(graph, node, spread); });
    strength.exchange().fill_ghosts(work[step % 2]);
    spread = next;
  }
  Key *decided = work[distance % 2].data();
  run_for_each(device, graph.nodes, [=] SG_HD(Index node) {
    Key key = keys[node];
    if (is_undecided(key)) {
      const Key largest = largest_around(graph, node, spread);
      key = largest == key ? key | member_bit : largest >= member_bit ? 0 : key;
    }
    if (is_unfinished && is_undecided(key)) *is_unfinished = 1;
    decided[node] = key;
  });
  std::swap(all_keys, work[distance % 2]);
}

Buffer<Key> choose_roots(const Communicator &ranks, const StrengthGraph &strength, int distance) {
  const DevicePtr &device = ranks.device();
  const GraphView graph = strength.view();
  const std::int64_t first = Ownership(ranks.comm(), graph.nodes).first_of(ranks.rank());
  Buffer<Key> all_keys(device, graph.nodes_and_ghosts);
  Buffer<Key> work[2] = {{device, all_keys.size()}, {device, all_keys.size()}};
  Key *keys = all_keys.data();
  run_for_each(*device, graph.nodes,
               [=] SG_HD(Index node) { keys[node] = graph.is_isolated(node) ? 0 : priority_of(first + node); });
  repeat_until_decided(ranks, [&](int *flag) { decide_some(*device, strength, distance, all_keys, work, flag); });
  return all_keys;
}

// A node without an aggregate joins a neighbour's, and among several the one with the highest priority.
void grow_aggregates(const DevicePtr &device, const StrengthGraph &strength, Buffer<std::int64_t> &all) {
  const GraphView graph = strength.view();
  Buffer<std::int64_t> all_next(device, all.size());
  const std::int64_t *of_node = all.data();
  std::int64_t *next = all_next.data();
  run_for_each(*device, graph.nodes, [=] SG_HD(Index node) {
    std::int64_t best = of_node[node];
    if (best < 0) {
      graph.for_neighbours(node, [&](Index other) {
        if (of_node[other] >= 0 && (best < 0 || priority_of(of_node[other]) > priority_of(best))) best = of_node[other];
      });
    }
    next[node] = best;
  });
  all = std::move(all_next);
  strength.exchange().fill_ghosts(all);
}

}  // namespace

Aggregates::Aggregates(const Communicator &ranks, const StrengthGraph &graph, int distance) {
  const Buffer<Key> keys = choose_roots(ranks, graph, distance);
  count = number_members(ranks, graph.view().nodes, keys, of_node);
  graph.exchange().fill_ghosts(of_node);
  for (int step = 0; step < distance; ++step) grow_aggregates(ranks.device(), graph, of_node);
}

}  // namespace shellgraph
