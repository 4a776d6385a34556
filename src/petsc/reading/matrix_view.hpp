#pragma once

#include "petsc/base/objects.hpp"

namespace shellgraph {

// Adds the line "shellgraph: " + describe_state(A) to the ASCII information view of an AIJ matrix or a shell.
void show_in_view(Mat A, std::string (*describe_state)(Mat A));

}  // namespace shellgraph
