// Vector kernels, callable from files that nvcc does not compile.
#pragma once

#include "runtime/program.hpp"

namespace shellgraph {

// Records nothing if the two are the same.
void copy(Program &program, Index size, const Scalar *from, Scalar *to);

// Sets the conditions of a program to true, and copies `value` to `place`: the arguments of one replay. They travel
// as kernel parameters, so a later call cannot overwrite those of a replay that is still queued.
template <class Arguments>
struct SetArguments {
  ConditionBits *bits;
  Arguments *place;
  Arguments value;

  SG_HD void operator()() const {
    bits->assign(0);
    *place = value;
  }
};

}  // namespace shellgraph
