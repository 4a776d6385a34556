// The interpolation of smoothed aggregation.
#pragma once

#include "comm/communicator.hpp"
#include "operators/algebra/distributed_pattern.hpp"
#include "preconditioners/aggregation/aggregates.hpp"

namespace shellgraph {

// The vectors that the matrix nearly annihilates, such as rigid-body modes.
struct NearNullSpace {
  Index block_size = 1;
  Index vectors = 1;
  // This rank's rows, one after the other. Without any, each vector is 1 on one unknown of every block.
  Buffer<Real> entries;
};

// An aggregate gets one coarse unknown for each vector. Its columns are those vectors, cut to the aggregate and made
// orthonormal; one that depends on the earlier ones is zero. Replaces `space` by the coarse level's. The coarse
// unknowns are numbered as if this rank owned all of its own.
DistributedMatrix tentative_prolongator(const DevicePtr &device, const Aggregates &aggregates, NearNullSpace &space);

// Collective. Applies a step of Jacobi's iteration, 1 - weight · D^-1 A, to the prolongator's columns.
void smooth_prolongator(const CommunicatorPtr &ranks, const DistributedPattern &matrix, const Scalar *values,
                        const Scalar *inverse_diagonal, Real weight, DistributedMatrix &prolongator);

// A zero column of the prolongator leaves a coarse row of zeros. This gives such a row a diagonal entry like its
// block's others, so that the coarse matrix stays regular.
void mend_empty_rows(const Device &device, const DevicePattern &pattern, Index block_size, Scalar *values);

}  // namespace shellgraph
