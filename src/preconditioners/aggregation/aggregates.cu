#include "kernels/arrays.hpp"
#include "kernels/launch.hpp"
#include "preconditioners/aggregation/aggregates.hpp"

namespace shellgraph {
namespace {

// A node's key is its priority while it is undecided, the same with the top bit if it is a root, and otherwise zero.
using Key = std::uint32_t;
constexpr Key root_bit = 1U << 31U;

// Each step is reversible on 31 bits, so priorities are distinct and not zero.
SG_HD Key priority_of(Index node) {
  Key key = node + 1;
  for (int round = 0; round < 3; ++round) {
    key = key * 0x2C1B3C6DU & ~root_bit;
    key ^= key >> 15U;
  }
  return key;
}

SG_HD Key largest_around(const GraphView &graph, Index node, const Key *keys) {
  Key largest = keys[node];
  graph.for_neighbours(node, [&](Index other) { largest = larger(largest, keys[other]); });
  return largest;
}

// A node becomes a root if it has the largest key within the distance, and drops out if a root has.
void decide_some(const Device &device, GraphView graph, int distance, Buffer<Key> &all_keys, Buffer<Key> (&work)[2],
                 int *is_unfinished) {
  const Key *keys = all_keys.data(), *spread = keys;
  for (int step = 1; step < distance; ++step) {
    Key *next = work[step % 2].data();
    run_for_each(device, graph.nodes, [=] SG_HD(Index node) { next[node] = largest_around(graph, node, spread); });
    spread = next;
  }
  Key *decided = work[distance % 2].data();
  run_for_each(device, graph.nodes, [=] SG_HD(Index node) {
    Key key = keys[node];
    if (key != 0 && key < root_bit) {
      const Key largest = largest_around(graph, node, spread);
      key = largest == key ? key | root_bit : largest >= root_bit ? 0 : key;
    }
    if (is_unfinished && key != 0 && key < root_bit) *is_unfinished = 1;
    decided[node] = key;
  });
  std::swap(all_keys, work[distance % 2]);
}

Buffer<Key> choose_roots(const DevicePtr &device, GraphView graph, int distance) {
  constexpr int rounds_between_waits = 4;
  Buffer<Key> all_keys(device, graph.nodes), work[2] = {{device, all_keys.size()}, {device, all_keys.size()}};
  Key *keys = all_keys.data();
  run_for_each(*device, graph.nodes,
               [=] SG_HD(Index node) { keys[node] = graph.is_isolated(node) ? 0 : priority_of(node); });
  for (;;) {
    const Buffer<int> is_unfinished(device, 1);
    for (int round = 1; round <= rounds_between_waits; ++round)
      decide_some(*device, graph, distance, all_keys, work,
                  round == rounds_between_waits ? is_unfinished.data() : nullptr);
    if (read_one(*device, is_unfinished.data()) == 0) return all_keys;
  }
}

// Gives each node the nearest root, or among several the one with the highest priority.
Buffer<Index> nearest_roots(const DevicePtr &device, GraphView graph, int distance, const Key *keys) {
  Buffer<Index> all_roots(device, graph.nodes), all_next(device, graph.nodes);
  Index *roots = all_roots.data(), *next = all_next.data();
  run_for_each(*device, graph.nodes, [=] SG_HD(Index node) { roots[node] = keys[node] != 0 ? node : -1; });
  for (int step = 0; step < distance; ++step, std::swap(roots, next)) {
    run_for_each(*device, graph.nodes, [=] SG_HD(Index node) {
      Index best = roots[node];
      if (best < 0) {
        graph.for_neighbours(node, [&](Index other) {
          if (roots[other] >= 0 && (best < 0 || keys[roots[other]] > keys[best])) best = roots[other];
        });
      }
      next[node] = best;
    });
  }
  return std::move(roots == all_roots.data() ? all_roots : all_next);
}

// Replaces the roots by the numbers of their aggregates, and gives the count.
Index number_aggregates(const DevicePtr &device, Buffer<Index> &all_roots) {
  const auto nodes = static_cast<Index>(all_roots.size());
  Buffer<Index> all_numbers(device, nodes + 1);
  Index *numbers = all_numbers.data(), *roots = all_roots.data();
  run_for_each(*device, nodes, [=] SG_HD(Index node) { numbers[node] = roots[node] == node ? 1 : 0; });
  const Index count = counts_to_starts(device, all_numbers);
  run_for_each(*device, nodes, [=] SG_HD(Index node) { roots[node] = roots[node] < 0 ? -1 : numbers[roots[node]]; });
  return count;
}

}  // namespace

Aggregates::Aggregates(const DevicePtr &device, GraphView graph, int distance)
    : of_node(nearest_roots(device, graph, distance, choose_roots(device, graph, distance).data())) {
  count = number_aggregates(device, of_node);
}

}  // namespace shellgraph
