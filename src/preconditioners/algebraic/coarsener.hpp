// What a kind of algebraic multigrid adds to the hierarchy: its coarse unknowns and their interpolation.
#pragma once

#include "comm/communicator.hpp"
#include "operators/algebra/distributed_pattern.hpp"
#include "operators/diagonal.hpp"

namespace shellgraph {

// A level's matrix in the device's memory. Its columns ascend in each row.
struct LevelMatrix {
  const DistributedPattern &pattern;
  const Scalar *values;
  const Operator *op;
};

// The range for Chebyshev's smoother, of a level's matrix with the kind's own diagonal scaling.
struct Spectrum {
  Real lowest = 0, highest = 0;
};

struct Smoothing {
  Spectrum spectrum;
  std::shared_ptr<DiagonalOperator> scaling;  // Null for the inverse of the matrix's diagonal.
  std::shared_ptr<Buffer<Scalar>> sample;     // Of the scaled matrix, when its spectrum was estimated.
};

// The coarse unknowns are numbered in the order of the ranks that have chosen them. A small level is then gathered, so
// a rank may own those of the next ranks too, or none.
struct CoarseLayout {
  std::int64_t first_chosen, first_owned;
  Index owned;
};

// All is collective, and must be called inside together(). It serves the levels in turn, from the finest on.
class Coarsener {
 public:
  virtual ~Coarsener() = default;

  // Gives how many coarse unknowns this rank has chosen.
  virtual std::int64_t choose(LevelMatrix fine, std::size_t level) = 0;
  // For the latest choice.
  virtual DistributedMatrix interpolation(LevelMatrix fine, Spectrum spectrum, const CoarseLayout &layout) = 0;
  // Of the coarse levels.
  virtual Index block_size() const = 0;
  // Finds the range, and for the first values makes the scaling.
  virtual void prepare_smoothing(LevelMatrix matrix, bool has_first_values, Smoothing &smoothing) const = 0;
  // Gives a scaling new values. It neither allocates nor waits.
  virtual void renew_scaling(LevelMatrix /*matrix*/, const Smoothing & /*smoothing*/) const {}
};

// Gives global columns their local numbers in a pattern whose owned columns start at `first_owned`, and adds its
// ghosts. A negative one stays as it is.
Buffer<Index> numbered_locally(const Communicator &ranks, const Buffer<std::int64_t> &global, std::int64_t first_owned,
                               DistributedPattern &pattern);

}  // namespace shellgraph
