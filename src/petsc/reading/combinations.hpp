// Operators that readers build from other operators. Each is kept on `owner`, and `variant` tells several apart.
#pragma once

#include "petsc/internals/matrix.hpp"
#include "petsc/reading/reading.hpp"

namespace shellgraph {

// Applies the factors in their order. Null ones are left out.
OperatorPtr kept_chain(Reading &reading, PetscObject owner, int variant, const std::vector<OperatorPtr> &factors);
// Applies a shell's scalings around `inner`, which is its multiply or, if `transposed`, the transpose of that.
OperatorPtr with_scalings(Reading &reading, PetscObject owner, int variant, Scalings scalings, bool transposed,
                          const OperatorPtr &inner);
// A diagonal matrix with the present values of a vector.
OperatorPtr diagonal_from(Reading &reading, PetscObject owner, Vec entries);

}  // namespace shellgraph
