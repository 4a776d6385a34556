#pragma once

#include "runtime/types.hpp"

namespace shellgraph {

// The first number from `first` to before `last` for which `holds` is true, or else `last`. It must also be true for
// all that follow.
template <class Holds>
SG_HD Index first_where(Index first, Index last, const Holds &holds) {
  while (first < last) {
    const Index middle = first + (last - first) / 2;
    holds(middle) ? last = middle : first = middle + 1;
  }
  return first;
}

}  // namespace shellgraph
