// The part of a solver's tree that is worth showing.
#pragma once

#include "petsc/base/outline.hpp"

namespace shellgraph {

struct ShownNode {
  bool operator==(const ShownNode &other) const {
    return name == other.name && cause == other.cause && count == other.count && children == other.children;
  }

  std::string name;
  std::string cause;  // Why it is a host step. Empty if it is recorded.
  int count = 1;      // Of equal neighbours, such as blocks.
  std::vector<ShownNode> children;
};

// Leaves out the recorded matrices inside preconditioners, which are many and say nothing.
ShownNode shown_tree(const Outline &outline);

}  // namespace shellgraph
