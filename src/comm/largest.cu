#include "comm/largest.hpp"
#include "comm/sums.hpp"

namespace shellgraph {
namespace {

// A NaN wins, so that it shows in the result.
SG_HD Real largest_of(const Scalar *v, Index first, Index size, Index stride) {
  Real largest = 0;
  for (Index i = first; i < size; i += stride) {
    const Real value = magnitude(v[i]);
    if (std::isnan(value) || value > largest) largest = value;
  }
  return largest;
}

}  // namespace

const Real *largest_magnitude(Recorder &record, Index size, const Scalar *v) {
  // Each pass leaves one entry for every 64.
  do {
    const Index remaining = larger(divide_up(size, 64), 1);
    auto *largest = record.allocate<Scalar>(remaining);
    for_each(record, remaining, [=] SG_HD(Index i) { largest[i] = largest_of(v, i, size, remaining); });
    v = largest;
    size = remaining;
  } while (size > 1);

  // The transports can only add. So each rank puts its value into a place of its own in one sum.
  const int ranks = record.ranks().size(), rank = record.ranks().rank();
  auto *selector = record.allocate<Scalar>(ranks), *of_each_rank = record.allocate<Scalar>(ranks);
  auto *count = record.allocate<int>();
  for_each(record, ranks, [=] SG_HD(Index k) {
    selector[k] = Real(k == rank ? 1 : 0);
    if (k == 0) *count = ranks;
  });
  inner_products(record, {1, selector, 1, count, ranks}, v, of_each_rank);
  auto *result = record.allocate<Real>();
  once(record, [=] SG_HD() { *result = largest_of(of_each_rank, 0, ranks, 1); });
  return result;
}

}  // namespace shellgraph
