// An assembled matrix's copy in the device's memory.
#pragma once

#include "petsc/reading/table.hpp"

namespace shellgraph {

// For AIJ, and for every type that can be converted to it.
OperatorPtr read_assembled(Reading &reading, Mat A, bool transposed);
Cost estimate_assembled(Mat A);

// Has the view of an AIJ matrix say whether it is mirrored.
void show_mirror_in_view(Mat A);

}  // namespace shellgraph
