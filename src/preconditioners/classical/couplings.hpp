// The strong couplings of classical multigrid. Row i depends strongly on j if a_ij has the other sign than a_ii, and is
// large among the row's entries of that sign.
#pragma once

#include "operators/algebra/distributed.hpp"
#include "preconditioners/algebraic/coarsener.hpp"

namespace shellgraph {

struct StrengthRule {
  Real threshold;  // A strong entry is at least this fraction of the largest.
  Real
      largest_row_sum;  // A row whose sum exceeds this fraction of its diagonal needs only the smoother. 1 is no limit.
};

// These give a flag for each entry. `fields` says which unknown of its node each column is, and may be null. Couplings
// between different unknowns are never strong.
Buffer<std::uint8_t> strong_entries(const DevicePtr &device, LevelMatrix matrix, const Index *fields,
                                    StrengthRule rule);
// For a matrix of weights, which have no sign.
Buffer<std::uint8_t> strong_weights(const DevicePtr &device, LevelMatrix weights, Real threshold);
// Those that have the right sign, and lie in a block that `strong_nodes` has.
Buffer<std::uint8_t> entries_between_nodes(const DevicePtr &device, LevelMatrix matrix, const Index *fields,
                                           const DevicePattern &strong_nodes, const Index *node_of_column);

struct CouplingsView {
  Index rows;
  CsrPattern dependencies, dependants;
  const Index *ghosts_of_dependants;
  const Scalar *values_of_dependants;

  // The column of an entry of `dependants`, numbered as those of `dependencies` are.
  SG_HD Index dependant(Index at) const {
    const Index column = dependants.columns[at];
    return column < rows ? column : ghosts_of_dependants[column - rows];
  }

  // The entry a_ji if it is strong, and otherwise zero. A row of `dependants` ascends up to its ghosts.
  SG_HD Scalar entry_back(Index i, Index j) const {
    const Index end = dependants.starts[i + 1];
    for (Index at = first_not_below(dependants.columns, dependants.starts[i], end, smaller(j, rows)); at < end; ++at) {
      if (dependant(at) == j) return values_of_dependants[at];
      if (j < rows) break;
    }
    return 0;
  }
};

// A matrix's strong entries and their transpose.
class Couplings {
 public:
  // Collective.
  Couplings(const CommunicatorPtr &ranks, LevelMatrix matrix, Buffer<std::uint8_t> is_strong);

  CouplingsView view() const;
  const std::uint8_t *is_strong() const { return is_strong_.data(); }
  // Its first ghosts are the matrix's. Those that only the transpose has follow.
  const DistributedPattern &pattern() const { return pattern_; }
  const GhostExchange &exchange() const { return *exchange_; }

 private:
  Buffer<std::uint8_t> is_strong_;
  DistributedPattern pattern_;
  DistributedMatrix transpose_;
  Buffer<Index> ghosts_of_transpose_;
  std::optional<GhostExchange> exchange_;
};

}  // namespace shellgraph
