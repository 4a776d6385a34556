// What `-mat_type shellgraph` means for each kind of matrix.
#pragma once

#include <petscmat.h>

namespace shellgraph {

void wrap_mat_types();

// PETSc would pass the option's value to MatSetType(), which wipes a matrix. So `-<prefix>mat_type shellgraph` is
// replaced by `-<prefix>mat_shellgraph` as soon as it is set.
void take_over_type_option(const char *name, const char *value);

// Whether solves with the matrix are to be recorded.
bool is_adopted(Mat A);
// A withdrawn matrix is not adopted, whatever calls and options have asked for it.
void set_withdrawn(Mat A, bool is_withdrawn);
void adopt(Mat A);

}  // namespace shellgraph
