// Arithmetic with one small dense block, for a single thread.
#pragma once

#include "runtime/types.hpp"

namespace shellgraph {

// Gauss-Jordan elimination with exchanges. The matrix is used up, and the inverse is stored the same way round. Fails
// if the matrix is singular.
SG_HD inline bool invert_block(Index size, Scalar *matrix, Scalar *inverse) {
  for (Index at = 0; at < size * size; ++at) inverse[at] = Real(at / size == at % size ? 1 : 0);
  for (Index k = 0; k < size; ++k) {
    Index best = k;
    for (Index row = k + 1; row < size; ++row) {
      if (magnitude(matrix[row * size + k]) > magnitude(matrix[best * size + k])) best = row;
    }
    const Scalar pivot = matrix[best * size + k];
    if (magnitude(pivot) == 0) return false;
    const Scalar inverse_pivot = Real(1) / pivot;
    for (int pass = 0; pass < 2; ++pass) {
      Scalar *side = pass == 0 ? inverse : matrix;
      for (Index column = 0; column < size; ++column) {
        const Scalar scaled = side[best * size + column] * inverse_pivot;
        side[best * size + column] = side[k * size + column];
        side[k * size + column] = scaled;
      }
    }
    for (Index row = 0; row < size; ++row) {
      const Scalar multiplier = matrix[row * size + k];
      for (Index column = 0; column < size && row != k; ++column) {
        matrix[row * size + column] -= multiplier * matrix[k * size + column];
        inverse[row * size + column] -= multiplier * inverse[k * size + column];
      }
    }
  }
  return true;
}

// The sum of a[k · a_stride] b[k · b_stride].
SG_HD inline Scalar strided_dot(Index size, const Scalar *a, Index a_stride, const Scalar *b, Index b_stride) {
  Scalar sum = 0;
  for (Index k = 0; k < size; ++k) sum += a[k * a_stride] * b[k * b_stride];
  return sum;
}

}  // namespace shellgraph
