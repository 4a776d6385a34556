#include "comm/sums.hpp"
#include "kernels/vector.hpp"

namespace shellgraph {

void inner_products(Recorder &record, VectorSet set, const Scalar *x, Scalar *products) {
  const GlobalSum<IgnoreSums> tail(record, set.capacity, {});
  local_inner_products(record, set, x, products, tail);
  tail.record_remainder(record, record.ranks().transport());
  if (tail.outbox()) copy(record, set.capacity, tail.outbox(), products);
}

}  // namespace shellgraph
