// The one form that a plain product, a residual, an interpolation and a smoothing step all have. Since they differ only
// in data, neighbouring ones can share a kernel. That is how multigrid's small levels stay on the chip.
#pragma once

#include "operators/product.hpp"
#include "operators/step_weights.hpp"

namespace shellgraph {

// next = current + momentum · (current - previous) + weight · scaling · (b - product), or without b, + ... · product.
struct RowUpdate {
  enum class Previous { unused, zero, in_next };

  Scalar *next;
  const Scalar *current = nullptr;  // Null for zeros. It may be `next`.
  Real weight = 1;
  const PolynomialStep *step = nullptr;  // If it is given, it has the weight and the momentum.
  Previous previous = Previous::unused;
  const Scalar *b = nullptr;
  Scaling scaling = {};
};

// `next` must not be the product's x. If the product has a scaling, the update must have neither that nor a b.
void record_update(Recorder &record, const Product &p, RowUpdate update);

}  // namespace shellgraph
