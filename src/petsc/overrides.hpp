// Objects of a known type whose arithmetic the application has replaced, so that their entries no longer tell all.
#pragma once

#include <petscmat.h>

namespace shellgraph {

bool has_replaced_product(Mat A);
bool has_replaced_inner_product(Vec v);

}  // namespace shellgraph
