// Solves on consecutive blocks of a vector, which holds one rank's subdomains.
#pragma once

#include <utility>
#include <vector>

#include "kernels/vector.hpp"
#include "operators/operator.hpp"

namespace shellgraph {

inline Index rows_of_all(const std::vector<OperatorPtr> &blocks) {
  Index rows = 0;
  for (const OperatorPtr &block : blocks) rows += block->rows();
  return rows;
}

// The blocks are independent.
class BlockJacobi final : public Operator {
 public:
  explicit BlockJacobi(std::vector<OperatorPtr> blocks)
      : Operator(rows_of_all(blocks), rows_of_all(blocks)), blocks_(std::move(blocks)) {}

  void record_steps(Recorder &record, const Scalar *x, Scalar *y) const override {
    Index first = 0;
    for (const OperatorPtr &block : blocks_) {
      block->apply(record, x + first, y + first);
      first += block->rows();
    }
  }
  double flops() const override { return flops_of_all(blocks_); }

 private:
  std::vector<OperatorPtr> blocks_;
};

// Each block solves for the residual that the earlier ones have left. Their results add up on the subdomains' union.
class BlockGaussSeidel final : public Operator {
 public:
  // For each block, `matrix_rows` maps a vector on the union to the block, and `add_back` the other way.
  BlockGaussSeidel(std::vector<OperatorPtr> blocks, std::vector<OperatorPtr> matrix_rows,
                   std::vector<OperatorPtr> add_back)
      : Operator(rows_of_all(blocks), rows_of_all(blocks)),
        blocks_(std::move(blocks)),
        matrix_rows_(std::move(matrix_rows)),
        add_back_(std::move(add_back)) {}

  void record_steps(Recorder &record, const Scalar *x, Scalar *y) const override {
    auto *sum = record.allocate<Scalar>(add_back_.front()->rows());
    auto *residual = record.allocate<Scalar>(rows());
    set_to_zero(record, add_back_.front()->rows(), sum);
    Index first = 0;
    for (std::size_t k = 0; k < blocks_.size(); ++k) {
      if (k > 0) add_product(record, x + first, -1, *matrix_rows_[k], sum, residual + first);
      blocks_[k]->apply(record, k > 0 ? residual + first : x, y + first);
      if (k + 1 < blocks_.size()) add_product(record, sum, 1, *add_back_[k], y + first, sum);
      first += blocks_[k]->rows();
    }
  }
  double flops() const override { return flops_of_all(blocks_) + flops_of_all(matrix_rows_); }

 private:
  std::vector<OperatorPtr> blocks_, matrix_rows_, add_back_;
};

}  // namespace shellgraph
