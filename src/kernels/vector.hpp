// Vector kernels, callable from files that nvcc does not compile.
#pragma once

#include "runtime/program.hpp"

namespace shellgraph {

// Records nothing if the two are the same.
void copy(Program &program, Index size, const Scalar *from, Scalar *to);

void set_to_zero(Program &program, Index size, Scalar *v);
// Records result = base + weight · v. A null base stands for zeros. The result may be either of the two.
void add_scaled(Program &program, Index size, const Scalar *base, Scalar weight, const Scalar *v, Scalar *result);
// Records part[k] = whole[indices[k]].
void gather(Program &program, Index count, const Index *indices, const Scalar *whole, Scalar *part);
// These record whole[indices[k]] = part[k], and +=. The indices are distinct.
void scatter(Program &program, Index count, const Index *indices, const Scalar *part, Scalar *whole);
void scatter_add(Program &program, Index count, const Index *indices, const Scalar *part, Scalar *whole);

// Sets the conditions of a program to true, except those of `failed`, and copies `value` to `place`: the arguments of
// one replay. They travel as kernel parameters, so a later call cannot overwrite those of a replay that is still
// queued.
template <class Arguments>
struct SetArguments {
  ConditionBits *bits;
  std::uint32_t failed;
  Arguments *place;
  Arguments value;

  SG_HD void operator()() const {
    bits->assign(failed);
    *place = value;
  }
};

}  // namespace shellgraph
