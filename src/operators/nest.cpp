#include "operators/nest.hpp"

#include "kernels/vector.hpp"

namespace shellgraph {

NestOperator::NestOperator(Parts rows, Parts columns, std::vector<OperatorPtr> blocks)
    : Operator(rows.whole_size(), columns.whole_size()),
      rows_(std::move(rows)),
      columns_(std::move(columns)),
      blocks_(std::move(blocks)) {}

void NestOperator::record_steps(Recorder &record, const Scalar *x, Scalar *y) const {
  std::vector<const Scalar *> inputs;
  for (std::size_t j = 0; j < columns_.count(); ++j) inputs.push_back(columns_[j].read(record, x));
  rows_.begin(record, y);
  for (std::size_t i = 0; i < rows_.count(); ++i) {
    Scalar *sum = rows_.place_for(record, i, y);
    bool has_terms = false;
    for (std::size_t j = 0; j < columns_.count(); ++j) {
      const OperatorPtr &block = blocks_[i * columns_.count() + j];
      if (block) add_product(record, std::exchange(has_terms, true) ? sum : nullptr, 1, *block, inputs[j], sum);
    }
    if (!has_terms) set_to_zero(record, rows_[i].size(), sum);
    rows_.put(record, i, sum, y);
  }
}

}  // namespace shellgraph
