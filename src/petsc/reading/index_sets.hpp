// PETSc's index sets as selections.
#pragma once

#include "operators/selection.hpp"
#include "petsc/reading/reading.hpp"

namespace shellgraph {

// The indices are global ones of a vector with that layout. All ranks of the layout must call this.
std::vector<SelectionPtr> read_index_sets(Reading &reading, const std::vector<IS> &sets, PetscLayout layout);

// A matrix whose row k picks the entry indices[k] of such a vector. A negative index gives a row of zeros.
Owned<Mat> picking_matrix(const std::vector<PetscInt> &indices, PetscLayout layout);

std::vector<PetscInt> indices_in(IS set);

}  // namespace shellgraph
