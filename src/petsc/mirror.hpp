// An assembled matrix's copy in the device's memory.
#pragma once

#include "petsc/reading.hpp"

namespace shellgraph {

bool can_mirror(Mat A);
OperatorPtr mirror_matrix(Reading &reading, Mat A, bool transposed);
bool has_mirror(Mat A);

}  // namespace shellgraph
