// Independent solves on consecutive blocks of each rank's rows.
#pragma once

#include <utility>
#include <vector>

#include "operators/operator.hpp"

namespace shellgraph {

class BlockJacobi final : public Operator {
 public:
  // `self` holds just this rank. The blocks' solves involve no other rank, so each takes its own number of iterations.
  BlockJacobi(Index size, std::vector<OperatorPtr> blocks, CommunicatorPtr self, bool any_rank_has_host_steps)
      : Operator(size, size),
        blocks_(std::move(blocks)),
        self_(std::move(self)),
        any_rank_has_host_steps_(any_rank_has_host_steps) {}

  void record_steps(Recorder &record, const Scalar *x, Scalar *y) const override {
    record.on_own_rank(self_, any_rank_has_host_steps_, [&] {
      Index first = 0;
      for (const OperatorPtr &block : blocks_) {
        block->apply(record, x + first, y + first);
        first += block->rows();
      }
    });
  }

  RowForm row_form() const override {
    return blocks_.size() == 1 && !any_rank_has_host_steps_ ? blocks_.front()->row_form() : NotFused{};
  }

  double flops() const override { return flops_of_all(blocks_); }

 private:
  std::vector<OperatorPtr> blocks_;
  CommunicatorPtr self_;
  bool any_rank_has_host_steps_;
};

}  // namespace shellgraph
