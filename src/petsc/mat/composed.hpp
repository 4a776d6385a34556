// The readers of matrices that are made of other matrices.
#pragma once

#include "petsc/reading/table.hpp"

namespace shellgraph {

OperatorPtr read_nest(Reading &reading, Mat A, bool transposed);
Cost estimate_nest(Mat A);

OperatorPtr read_schur_complement(Reading &reading, Mat S, bool transposed);
Cost estimate_schur_complement(Mat S);

OperatorPtr read_virtual_transpose(Reading &reading, Mat A, bool transposed);
Cost estimate_virtual_transpose(Mat A);

}  // namespace shellgraph
