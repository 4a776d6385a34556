// A program that runs on all ranks of a communicator, and its sums over them.
#pragma once

#include <utility>

#include "comm/communicator.hpp"
#include "comm/mpi_sum.hpp"
#include "comm/together.hpp"
#include "kernels/vector_set.hpp"
#include "runtime/program.hpp"

namespace shellgraph {

class Recorder : public Program {
 public:
  explicit Recorder(CommunicatorPtr ranks) : Program(ranks->device()), ranks_(std::move(ranks)) {
    if (ranks_->uses_peer()) forbid_overlapping_launches();
  }

  const Communicator &ranks() const { return *ranks_; }

  // A host step of the application's or PETSc's. It may take any time, or fail on one rank, so all meet after it.
  void callback(std::function<void()> code) {
    host([this, code = std::move(code), is_first_run = true]() mutable {
      together(ranks_->comm(), [&] {
        ranks_->check_no_timeout();
        code();
      });
      if (after_callback) after_callback(std::exchange(is_first_run, false));
    });
  }

  // Runs on all ranks after each such step.
  std::function<void(bool is_first_run)> after_callback;

 private:
  CommunicatorPtr ranks_;
};

// The tail of a reduction: adds the sums over all ranks and calls `finish(sums)` on one thread. With the mpi
// transport it only hands the sums to the host, and `record_rest` does that.
template <class Finish>
class GlobalSum {
 public:
  GlobalSum(Recorder &record, int capacity, Finish finish)
      : peers_(record.ranks().peer_sum()),
        outbox_(record.ranks().uses_mpi() ? record.allocate<Scalar>(capacity, Memory::mapped) : nullptr),
        capacity_(capacity),
        finish_(finish) {}

  SG_HD void operator()(Team team, Scalar *sums, int count) const {
    if (outbox_) {
      for (int k = team.member; k < capacity_; k += team.size) outbox_[k] = k < count ? sums[k] : Scalar(0);
      return;
    }
    if (peers_.ranks > 1) peers_(team, sums, count);
    if (team.member == 0) finish_(sums);
  }

  // Gives the place of the totals, or null if the tail has them already.
  const Scalar *record_sum_on_host(Recorder &record) const {
    if (outbox_) record.host([sum = std::make_shared<MpiSum>(record.ranks(), outbox_, capacity_)] { sum->add(); });
    return outbox_;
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
  PeerSum peers_;
  Scalar *outbox_;
  int capacity_;
  Finish finish_;
};

// Records N sums: `each(i, value, sums)` adds one row's terms, and `finish(sums)` gets the totals.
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

// Records the inner products of x with a set of vectors. `products` has room for its capacity.
void inner_products(Recorder &record, VectorSet set, const Scalar *x, Scalar *products);

}  // namespace shellgraph
