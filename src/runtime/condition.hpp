// Control flow that lives in device memory.
#pragma once

#include "runtime/types.hpp"

namespace shellgraph {

// One bit for each of a program's conditions, set while the condition is false.
struct ConditionBits {
  std::uint32_t failed;
  volatile std::uint32_t *host_copy;

  SG_HD void assign(std::uint32_t bits) {
    if (bits != failed) *host_copy = failed = bits;
  }
};

// Only code that runs on one thread may set a condition: a `once` step, or the end of a reduction.
struct Condition {
  ConditionBits *bits;
  std::uint32_t bit;

  SG_HD bool holds() const { return (bits->failed & bit) == 0; }
  SG_HD void set(bool value) const { bits->assign(value ? bits->failed & ~bit : bits->failed | bit); }
};

// Lets a kernel stop its program, so that the host can supply something, such as more memory. All later steps are then
// skipped, and the host takes the program up again at this point.
struct PausePoint {
  Condition is_not_paused;
  volatile int *requested;
  int number;

  SG_HD void request() const {
    *requested = number;
    is_not_paused.set(false);
  }
};

// The conditions of all the loops and branches around a step. Every kernel tests them first and returns if one is
// false, so a loop stops in the middle of its body, and it is safe to unroll it or to launch too much of it.
struct Guard {
  const ConditionBits *bits = nullptr;
  std::uint32_t mask = 0;

  SG_HD bool open() const { return open_given(load()); }
  // The same in two steps, so that other loads can be started between them.
  SG_HD std::uint32_t load() const { return mask == 0 ? 0 : bits->failed; }
  SG_HD bool open_given(std::uint32_t failed) const { return (failed & mask) == 0; }
};

}  // namespace shellgraph
