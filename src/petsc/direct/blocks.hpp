// Knows which preconditioners are the blocks of ASM, block Jacobi or PCREDUNDANT.
#pragma once

#include <petscksp.h>

namespace shellgraph {

// It is attached to a block that lives on one rank, unless that is the only block on all ranks.
struct BlockRole {
  static constexpr const char *key = "shellgraph block role";

  KSP solver = nullptr;
  bool is_copy = false;   // All ranks have the same one.
  bool may_gain = false;  // Together with the other blocks, from our direct solver.
};

void watch_parents_of_blocks();

}  // namespace shellgraph
