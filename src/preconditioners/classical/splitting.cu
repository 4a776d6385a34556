#include "kernels/launch.hpp"
#include "preconditioners/algebraic/independent_set.hpp"
#include "preconditioners/classical/splitting.hpp"

namespace shellgraph {
namespace {

// The count of dependants takes the high bits, and the hash breaks ties. A point without any is fine from the start.
SG_HD Key first_key(const CouplingsView &graph, Index row, std::int64_t global_row) {
  constexpr Key hash_bits = 24, most_counted = (member_bit >> hash_bits) - 1;
  const auto dependants = static_cast<Key>(graph.dependants.length(row));
  if (dependants == 0 || graph.dependencies.length(row) == 0) return 0;
  return smaller(dependants, most_counted) << hash_bits | priority_of(global_row) >> (31U - hash_bits);
}

// A point becomes fine if it depends on a coarse one, and coarse if it comes before all of its undecided neighbours.
SG_HD Key next_key(const CouplingsView &graph, Index row, const Key *keys) {
  const Key key = keys[row];
  if (!is_undecided(key)) return key;
  Key largest = 0;
  for (Index at = graph.dependencies.starts[row]; at < graph.dependencies.starts[row + 1]; ++at)
    largest = larger(largest, keys[graph.dependencies.columns[at]]);
  if (largest >= member_bit) return 0;
  for (Index at = graph.dependants.starts[row]; at < graph.dependants.starts[row + 1] && largest <= key; ++at) {
    if (const Key other = keys[graph.dependant(at)]; is_undecided(other)) largest = larger(largest, other);
  }
  return largest <= key ? key | member_bit : key;
}

void decide_points(const Device &device, const Couplings &couplings, Buffer<Key> &all_keys, Buffer<Key> &all_next,
                   int *is_unfinished) {
  const CouplingsView graph = couplings.view();
  couplings.exchange().fill_ghosts(all_keys);
  const Key *keys = all_keys.data();
  Key *next = all_next.data();
  run_for_each(device, graph.rows, [=] SG_HD(Index row) {
    next[row] = next_key(graph, row, keys);
    if (is_unfinished && is_undecided(next[row])) *is_unfinished = 1;
  });
  std::swap(all_keys, all_next);
}

void mark_isolated_points(const Device &device, const Couplings &couplings, const Splitting &splitting) {
  const CouplingsView graph = couplings.view();
  std::int64_t *numbers = splitting.numbers.data();
  run_for_each(device, graph.rows, [=] SG_HD(Index row) {
    if (numbers[row] < 0) numbers[row] = graph.dependencies.length(row) == 0 ? Splitting::isolated : Splitting::fine;
  });
  couplings.exchange().fill_ghosts(splitting.numbers);
}

}  // namespace

Splitting split_by_pmis(const Communicator &ranks, const Couplings &couplings) {
  const DevicePtr &device = ranks.device();
  const CouplingsView graph = couplings.view();
  const std::int64_t first = Ownership(ranks.comm(), graph.rows).first_of(ranks.rank());
  Buffer<Key> all_keys(device, couplings.pattern().columns()), work(device, all_keys.size());
  Key *keys = all_keys.data();
  run_for_each(*device, graph.rows, [=] SG_HD(Index row) { keys[row] = first_key(graph, row, first + row); });
  repeat_until_decided(ranks, [&](int *flag) { decide_points(*device, couplings, all_keys, work, flag); });
  Splitting splitting;
  splitting.coarse_count = number_members(ranks, graph.rows, all_keys, splitting.numbers);
  mark_isolated_points(*device, couplings, splitting);
  return splitting;
}

Splitting split_like_nodes(const Communicator &ranks, const Couplings &couplings, const Splitting &nodes,
                           Index block_size) {
  Splitting splitting{nodes.coarse_count * block_size,
                      {ranks.device(), std::size_t{1} * couplings.pattern().columns()}};
  const std::int64_t *of_node = nodes.numbers.data();
  std::int64_t *numbers = splitting.numbers.data();
  run_for_each(*ranks.device(), couplings.pattern().rows(), [=] SG_HD(Index row) {
    const std::int64_t node = of_node[row / block_size];
    numbers[row] = node < 0 ? node : node * block_size + row % block_size;
  });
  mark_isolated_points(*ranks.device(), couplings, splitting);
  return splitting;
}

}  // namespace shellgraph
