#pragma once

#include <utility>

#include "operators/operator.hpp"

namespace shellgraph {

// An operator that involves only this rank, or only a group of ranks, and may differ from that of the others. So a
// solve inside it takes its own number of iterations.
class OnOwnRank final : public Operator {
 public:
  // `self` holds this rank or its group.
  OnOwnRank(OperatorPtr op, CommunicatorPtr self, bool any_rank_has_host_steps)
      : Operator(op->rows(), op->columns()),
        op_(std::move(op)),
        self_(std::move(self)),
        any_rank_has_host_steps_(any_rank_has_host_steps) {}

  void record_steps(Recorder &record, const Scalar *x, Scalar *y) const override {
    record.on_own_rank(self_, any_rank_has_host_steps_, [&] { op_->apply(record, x, y); });
  }
  RowForm row_form() const override { return any_rank_has_host_steps_ ? NotFused{} : op_->row_form(); }
  double flops() const override { return op_->flops(); }

 private:
  OperatorPtr op_;
  CommunicatorPtr self_;
  bool any_rank_has_host_steps_;
};

}  // namespace shellgraph
