// An operator's entries, and its products with dense matrices, by replay.
#pragma once

#include <petscdm.h>
#include <petscmat.h>

#include "petsc/base/objects.hpp"

namespace shellgraph {

Owned<Mat> compute_operator(Mat A, MatType type, bool transposed);
Owned<Mat> compute_colored_operator(Mat A, Mat pattern);
Owned<Mat> compute_colored_operator(Mat A, DM dm);
void update_operator(Mat A, Mat result);
// Says whether the result came from compute_colored_operator().
bool update_colored_operator(Mat A, Mat result);

// Has MatMatMult() and MatTransposeMatMult() of a captured shell with a dense matrix use the replay.
void offer_dense_products(Mat A);

}  // namespace shellgraph
