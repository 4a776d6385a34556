// Binary searches among the ascending indices from `first` to before `last`.
#pragma once

#include "runtime/types.hpp"

namespace shellgraph {

// Gives `last` if all are below.
SG_HD inline Index first_not_below(const Index *indices, Index first, Index last, Index wanted) {
  while (first < last) {
    const Index middle = first + (last - first) / 2;
    indices[middle] < wanted ? first = middle + 1 : last = middle;
  }
  return first;
}

// Gives -1 if it is not there.
SG_HD inline Index place_among(const Index *indices, Index first, Index last, Index wanted) {
  const Index place = first_not_below(indices, first, last, wanted);
  return place < last && indices[place] == wanted ? place : -1;
}

}  // namespace shellgraph
