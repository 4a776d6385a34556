// PETSc's index sets as selections.
#pragma once

#include "operators/selection.hpp"
#include "petsc/reading/reading.hpp"

namespace shellgraph {

// The indices are global ones of a vector with that layout. All ranks of the layout must call this.
std::vector<SelectionPtr> read_index_sets(Reading &reading, const std::vector<IS> &sets, PetscLayout layout);

// A matrix whose row k picks the entry indices[k] of such a vector. A negative index gives a row of zeros.
Owned<Mat> picking_matrix(const std::vector<PetscInt> &indices, PetscLayout layout);

// Picks some entries of one vector for an operator, and adds its result to some entries of another.
struct Transfers {
  // Collective. The indices are as for picking_matrix().
  Transfers(Reading &reading, const std::vector<PetscInt> &sources, PetscLayout from,
            const std::vector<PetscInt> &targets, PetscLayout to);

  OperatorPtr pick, add_back;
};

std::vector<PetscInt> indices_in(IS set);

}  // namespace shellgraph
