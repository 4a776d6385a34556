// An assembled matrix's copy in the device's memory.
#pragma once

#include "petsc/reading.hpp"

namespace shellgraph {

bool can_mirror(Mat A);
// True of the types whose changes cannot be seen without converting them.
bool is_converted_at_each_solve(Mat A);
OperatorPtr mirror_matrix(Reading &reading, Mat A, bool transposed);
bool has_mirror(Mat A);

}  // namespace shellgraph
