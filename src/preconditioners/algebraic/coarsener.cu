#include <algorithm>

#include "kernels/launch.hpp"
#include "preconditioners/algebraic/coarsener.hpp"

namespace shellgraph {

Buffer<Index> numbered_locally(const Communicator &ranks, const Buffer<std::int64_t> &global, std::int64_t first_owned,
                               DistributedPattern &pattern) {
  if (ranks.size() == 1) {
    Buffer<Index> all(ranks.device(), global.size());
    Index *local = all.data();
    const std::int64_t *columns = global.data();
    run_for_each(*ranks.device(), static_cast<Index>(all.size()),
                 [=] SG_HD(Index k) { local[k] = static_cast<Index>(columns[k]); });
    return all;
  }
  ColumnNumbering numbering(pattern, first_owned);
  std::vector<Index> local;
  for (const std::int64_t column : global.download())
    local.push_back(column < 0 ? static_cast<Index>(column) : numbering(column));
  return {ranks.device(), local};
}

}  // namespace shellgraph
