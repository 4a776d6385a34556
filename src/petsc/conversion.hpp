// The entries of any assembled matrix in AIJ form, exactly as its own multiply uses them.
#pragma once

#include <petscmat.h>

#include "petsc/objects.hpp"

namespace shellgraph {

// Collective. Gives A itself if it is AIJ already. A stays as it is.
Owned<Mat> as_aij(Mat A);

}  // namespace shellgraph
