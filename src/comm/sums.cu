#include "comm/sums.hpp"
#include "kernels/vector.hpp"

namespace shellgraph {
namespace {

struct NoFinish {
  SG_HD void operator()(const Scalar * /*sums*/) const {}
};

}  // namespace

void inner_products(Recorder &record, VectorSet set, const Scalar *x, Scalar *products) {
  const GlobalSum<NoFinish> tail(record, set.capacity, {});
  local_inner_products(record, set, x, products, tail);
  if (const Scalar *totals = tail.record_sum_on_host(record)) copy(record, set.capacity, totals, products);
}

}  // namespace shellgraph
