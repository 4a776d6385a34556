// A matrix that is made of blocks, each an operator of its own.
#pragma once

#include "operators/selection.hpp"

namespace shellgraph {

class NestOperator final : public Operator {
 public:
  // The blocks are given row by row. A null block is zero.
  NestOperator(Parts rows, Parts columns, std::vector<OperatorPtr> blocks);

  void record_steps(Recorder &record, const Scalar *x, Scalar *y) const override;
  double flops() const override { return flops_of_all(blocks_); }

 private:
  Parts rows_, columns_;
  std::vector<OperatorPtr> blocks_;
};

}  // namespace shellgraph
