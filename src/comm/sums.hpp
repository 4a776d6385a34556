// Sums over the rows of all ranks.
#pragma once

#include "comm/recorder.hpp"
#include "kernels/vector_set.hpp"

namespace shellgraph {

// The tail of a reduction. It adds the other ranks' sums, and calls `finish(totals)` on one thread. If the transport
// needs the host for that, the tail only hands the sums over, and `record_rest` records what remains.
template <class Finish>
class GlobalSum {
 public:
  GlobalSum(Recorder &record, int capacity, Finish finish)
      : route_(record.ranks().transport().route_sum(record, capacity)), finish_(finish) {}

  SG_HD void operator()(Team team, Scalar *sums, int count) const {
    if (route_.outbox) {
      for (int k = team.member; k < route_.capacity; k += team.size) route_.outbox[k] = k < count ? sums[k] : Scalar(0);
      return;
    }
    if (route_.peers.ranks > 1) route_.peers(team, sums, count);
    if (team.member == 0) finish_(sums);
  }

  // Gives the place of the totals, or null if the tail has had them already.
  const Scalar *record_sum_on_host(Recorder &record) const {
    if (route_.outbox) record.ranks().transport().record_sum_of_outbox(record, route_);
    return route_.outbox;
  }

  void record_rest(Recorder &record) const {
    if (const Scalar *totals = record_sum_on_host(record)) once(record, FinishOutbox{finish_, totals});
  }

  struct FinishOutbox {
    Finish finish;
    const Scalar *sums;
    SG_HD void operator()() const { finish(sums); }
  };

 private:
  SumRoute route_;
  Finish finish_;
};

// Records N sums. `each(i, value, sums)` adds one row's terms, and `finish(sums)` gets the totals.
template <int N, class Each, class Finish>
void reduce_rows(Recorder &record, Range rows, Each each, Finish finish) {
  const GlobalSum<Finish> tail(record, N, finish);
  Reduction<N, Range, Each>(record, Range{0}, rows, each).record_rest(tail);
  tail.record_rest(record);
}

// The same with `each(i, sums)`.
template <int N, class Each, class Finish>
void reduce(Recorder &record, Index size, Each each, Finish finish) {
  reduce_rows<N>(record, Range{size}, IgnoreValue<Each>{each}, finish);
}

// Records the inner products of x with a set of vectors. `products` has room for the set's capacity.
void inner_products(Recorder &record, VectorSet set, const Scalar *x, Scalar *products);

}  // namespace shellgraph
