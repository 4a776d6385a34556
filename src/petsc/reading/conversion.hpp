// The entries of any assembled matrix in AIJ form, exactly as its own multiply uses them.
#pragma once

#include <petscmat.h>

#include "petsc/base/objects.hpp"

namespace shellgraph {

// Whether the multiply of a sequential SBAIJ matrix reads only the upper triangle of a block on the diagonal.
bool mirrors_diagonal_blocks(Mat sequential);

bool can_convert_to_aij(Mat A);
// Collective. Gives A itself if it is AIJ already. A stays as it is.
Owned<Mat> as_aij(Mat A);

}  // namespace shellgraph
