// Extended+i interpolation, as a product of two sparse matrices (Li, Sjögreen and Yang, 2021). A fine point takes from
// the coarse points that it depends on, and from those that its fine neighbours depend on.
#pragma once

#include "preconditioners/classical/splitting.hpp"

namespace shellgraph {

// Collective. For `fields`, see couplings.hpp. The weights are real.
DistributedMatrix extended_interpolation(const CommunicatorPtr &ranks, LevelMatrix matrix, const Index *fields,
                                         const Couplings &couplings, const Splitting &splitting,
                                         const CoarseLayout &layout);

struct Truncation {
  Index most_entries;  // In a row.
  Real factor;         // Smaller weights than this fraction of a row's largest go too.
};

// Keeps each row's largest weights, and scales them so that its sum stays the same.
void truncate_rows(const DevicePtr &device, Truncation rule, DistributedMatrix &interpolation);

}  // namespace shellgraph
