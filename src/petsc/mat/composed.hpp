// The readers of matrices that are made of blocks.
#pragma once

#include "petsc/reading/table.hpp"

namespace shellgraph {

OperatorPtr read_nest(Reading &reading, Mat A, bool transposed);
Cost estimate_nest(Mat A);

OperatorPtr read_schur_complement(Reading &reading, Mat S, bool transposed);
Cost estimate_schur_complement(Mat S);

}  // namespace shellgraph
