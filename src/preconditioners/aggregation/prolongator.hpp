// The interpolation of smoothed aggregation.
#pragma once

#include "preconditioners/aggregation/aggregates.hpp"
#include "preconditioners/algebraic/coarsener.hpp"

namespace shellgraph {

// The vectors that the matrix nearly annihilates, such as rigid-body modes.
struct NearNullSpace {
  Index block_size = 1;
  Index vectors = 1;
  // This rank's rows, one after the other. Without any, each vector is 1 on one unknown of every block.
  Buffer<Real> entries;
};

// Collective. An aggregate gets one coarse unknown for each vector. Its columns are those vectors, cut to the aggregate
// and made orthonormal; one that depends on the earlier ones is zero. Replaces `space` by the coarse level's.
DistributedMatrix tentative_prolongator(const CommunicatorPtr &ranks, Index rows, const Aggregates &aggregates,
                                        const CoarseLayout &layout, NearNullSpace &space);

// Collective. Applies a step of Jacobi's iteration, 1 - weight · D^-1 A, to the prolongator's columns.
void smooth_prolongator(const CommunicatorPtr &ranks, const DistributedPattern &matrix, const Scalar *values,
                        const Scalar *inverse_diagonal, Real weight, DistributedMatrix &prolongator);

}  // namespace shellgraph
