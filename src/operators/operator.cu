#include "operators/product.hpp"

namespace shellgraph {

void add_product(Recorder &record, const Scalar *base, Real weight, const Operator &op, const Scalar *x, Scalar *y) {
  if (!base && weight == 1) return op.apply(record, x, y);
  for_product(record, product(op, x, base == y ? nullptr : y),
              [=] SG_HD(Index i, Scalar value) { y[i] = base ? base[i] + weight * value : weight * value; });
}

}  // namespace shellgraph
