#pragma once

#include "operators/operator.hpp"
#include "runtime/hash.hpp"

namespace shellgraph {

// What a method applies.
struct SolveOperators {
  OperatorPtr matrix, preconditioner;
  OperatorPtr transpose = nullptr;  // Of the matrix. Only LSQR has it.

  std::uint64_t hash() const { return Hash().add(matrix).add(preconditioner).add(transpose).value(); }
};

}  // namespace shellgraph
