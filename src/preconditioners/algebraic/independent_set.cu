#include "comm/lists.hpp"
#include "kernels/launch.hpp"
#include "preconditioners/algebraic/independent_set.hpp"

namespace shellgraph {

Index number_members(const Communicator &ranks, Index owned, const Buffer<Key> &all_keys,
                     Buffer<std::int64_t> &all_numbers) {
  const DevicePtr &device = ranks.device();
  Buffer<Index> all_places(device, owned + 1);
  all_numbers = Buffer<std::int64_t>(device, all_keys.size());
  const Key *keys = all_keys.data();
  Index *places = all_places.data();
  std::int64_t *numbers = all_numbers.data();
  run_for_each(*device, owned, [=] SG_HD(Index node) { places[node] = keys[node] >= member_bit ? 1 : 0; });
  const Index count = counts_to_starts(device, all_places);
  const std::int64_t first = Ownership(ranks.comm(), count).first_of(ranks.rank());
  run_for_each(*device, owned,
               [=] SG_HD(Index node) { numbers[node] = keys[node] >= member_bit ? first + places[node] : -1; });
  return count;
}

}  // namespace shellgraph
