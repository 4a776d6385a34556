// One attempt at an incomplete factorization, in one kernel.
//
// A warp eliminates one row, and waits for the rows that it needs. Warps take the rows by level, in the order in which
// they ask for one, so a warp only ever waits for one that is already running.
#pragma once

#include "kernels/launch.hpp"
#include "preconditioners/pivots.hpp"
#include "preconditioners/triangular/factor_pattern.hpp"

namespace shellgraph {

struct EliminationState {
  PivotRule rule;
  ShiftSearch search;
  int has_failed = 0;
  unsigned next_row = 0;
};

struct FactorView {
  Index size, block_size;
  bool is_cholesky;
  const Index *starts, *columns, *diagonal;
  const Index *by_level;
  Scalar *values;
  int *is_done;  // For each row.
  EliminationState *state;

#ifdef __CUDACC__
  // Calls `eliminate(row)` for the rows that this warp takes.
  template <class Eliminate>
  __device__ void for_own_rows(const Eliminate &eliminate) const {
    __shared__ unsigned first;
    for (;;) {
      __syncthreads();
      if (threadIdx.x == 0) first = atomicAdd(&state->next_row, blockDim.x / warp_size);
      __syncthreads();
      if (first >= size) return;
      if (const unsigned k = first + threadIdx.x / warp_size; k < size) eliminate(by_level[k]);
    }
  }
#endif
};

// The matrix that is factored.
struct SourceMatrix {
  const Index *starts, *diagonal, *sources;
  const Scalar *values;
  bool is_conjugated_in_mirror;

  // What the factors' k-th value starts from, if their blocks have this width.
  SG_HD Scalar value_for(Index k, Index width) const {
    const Index area = width * width, source = sources ? sources[k / area] : k / area, within = k % area;
    if (source >= FactorPattern::fill) return source >= 0 ? values[source * area + within] : Scalar(0);
    const Scalar value = values[FactorPattern::mirrored(source) * area + within % width * width + within / width];
    return is_conjugated_in_mirror ? conjugate(value) : value;
  }
};

// Of the factors, counted in blocks.
struct RowShapes {
  Index entries, levels, longest, longest_lower;

  // A long row must start early to be ready in time. Rows that are further ahead would only add to the polling.
  std::size_t threads_in_flight(Index rows, unsigned levels_ahead) const {
    return std::size_t{levels_ahead + static_cast<unsigned>(entries / rows)} * divide_up(rows, levels) * warp_size;
  }
};

void record_elimination(Program &program, const FactorView &f, const SourceMatrix &matrix, const RowShapes &shapes);

// The same, several times faster, on a GPU and for rows without blocks that a warp can hold in its registers.
constexpr Index longest_short_row = 4 * warp_size;
void record_short_row_elimination(Program &program, const FactorView &f, const SourceMatrix &matrix,
                                  const RowShapes &shapes);

}  // namespace shellgraph
