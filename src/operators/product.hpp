// Products whose rows go straight to the next operation. With a sparse or diagonal operator that is one kernel.
#pragma once

#include "operators/diagonal.hpp"
#include "operators/sparse.hpp"

namespace shellgraph {

// scaling · op · x, not yet recorded. `work` is used if the product cannot be fused.
struct Product {
  const Operator *op;  // Null for the identity.
  Index rows;
  const Scalar *x;
  Scalar *work;
  Scaling scaling;

  // Records the product by itself, and says where its rows are.
  Range materialize(Recorder &record) const {
    if (!op) return {rows, x};
    Scalar *y = op->own_output() ? op->own_output() : work;
    op->apply(record, x, y);
    return {rows, y};
  }
};

inline Product product(const Operator &op, const Scalar *x, Scalar *work) {
  if (const auto scaling = as_scaling(op)) return {nullptr, op.rows(), x, work, *scaling};
  return {&op, op.rows(), x, work, {}};
}

// left · right · x. Records the first factor, into `between`, unless the two fuse.
inline Product product(Recorder &record, const Operator &left, const Operator &right, const Scalar *x, Scalar *between,
                       Scalar *work) {
  if (const auto scaling = as_scaling(left)) return {&right, right.rows(), x, work, *scaling};
  right.apply(record, x, between);
  return product(left, between, work);
}

template <class Each>
struct Scaled {
  Scaling scaling;
  Each each;

  template <class... Rest>
  SG_HD void operator()(Index i, Scalar value, Rest... rest) const {
    each(i, scaling(i, value), rest...);
  }
};

// Records `each(i, value)` for the rows of a product. It must not write to the product's x.
template <class Each>
void for_product(Recorder &record, const Product &p, Each each) {
  const Scaled<Each> scaled{p.scaling, each};
  const auto *sparse = dynamic_cast<const SparseOperator *>(p.op);
  if (!sparse) return for_rows(record, p.materialize(record), scaled);
  sparse->fetch_ghosts(record, p.x, [&] { for_rows(record, sparse->early_rows(p.x), scaled); });
  for_rows(record, sparse->late_rows(p.x), scaled);
}

// Records `each(i, value, sums)` for the rows of a product, and then `finish(sums)`.
template <int N, class Each, class Finish>
void reduce_product(Recorder &record, const Product &p, Each each, Finish finish) {
  const Scaled<Each> scaled{p.scaling, each};
  const auto *sparse = dynamic_cast<const SparseOperator *>(p.op);
  if (!sparse) return reduce_rows<N>(record, p.materialize(record), scaled, finish);
  const GlobalSum<Finish> tail(record, N, finish);
  const Reduction<N, SparseProduct, Scaled<Each>> reduction(record, sparse->early_rows(p.x), sparse->late_rows(p.x),
                                                            scaled);
  sparse->fetch_ghosts(record, p.x, [&] { reduction.record_early_part(); });
  reduction.record_rest(tail);
  tail.record_rest(record);
}

}  // namespace shellgraph
