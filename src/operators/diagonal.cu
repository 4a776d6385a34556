#include "operators/diagonal.hpp"

namespace shellgraph {

void DiagonalOperator::record_steps(Recorder &record, const Scalar *x, Scalar *y) const {
  const Scaling scaling{entries()};
  for_each(record, rows(), [=] SG_HD(Index i) { y[i] = scaling(i, x[i]); });
}

}  // namespace shellgraph
