// The readers of matrices that are made of blocks.
#pragma once

#include "petsc/reading/table.hpp"

namespace shellgraph {

OperatorPtr read_nest(Reading &reading, Mat A, bool transposed);

// MATIS: the sum of one sequential matrix from each rank.
OperatorPtr read_subdomain_sum(Reading &reading, Mat A, bool transposed);

OperatorPtr read_schur_complement(Reading &reading, Mat S, bool transposed);

// Collective, in shared teams. The block diagonal matrix of the members' sequential ones, which are parts of `owner`.
OperatorPtr read_matrices_of_members(Reading &reading, PetscObject owner, Mat own, bool transposed);

}  // namespace shellgraph
