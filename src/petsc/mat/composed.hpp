// The readers of matrices that are made of blocks.
#pragma once

#include "petsc/reading/table.hpp"

namespace shellgraph {

OperatorPtr read_nest(Reading &reading, Mat A, bool transposed);
Cost estimate_nest(Mat A);

// MATIS: the sum of one sequential matrix from each rank.
OperatorPtr read_subdomain_sum(Reading &reading, Mat A, bool transposed);
Cost estimate_subdomain_sum(Mat A);

OperatorPtr read_schur_complement(Reading &reading, Mat S, bool transposed);
Cost estimate_schur_complement(Mat S);

}  // namespace shellgraph
