#include "operators/row_update.hpp"

namespace shellgraph {

// This must not be inline: nvcc and the host compiler lay the lambda's captures out differently, under one name.
void Operator::apply(Recorder &record, const Scalar *x, Scalar *y) const {
  record.in_scope(this, [&] { record_steps(record, x, y); });
}

void add_product(Recorder &record, const Scalar *base, Real weight, const Operator &op, const Scalar *x, Scalar *y) {
  if (!base && weight == 1) return op.apply(record, x, y);
  record_update(record, product(op, x, base == y ? nullptr : y), {y, base, weight});
}

}  // namespace shellgraph
