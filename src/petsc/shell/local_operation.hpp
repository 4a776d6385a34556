// A shell's multiply as y = G' f(G x), where G gathers the ghosted local vector. Since G is a sparse matrix, both
// exchanges are recorded like any other product, and only f is captured.
#pragma once

#include <petscshellgraph.h>

namespace shellgraph {

void set_local_operation(Mat A, DM dm, MatShellGraphLocalFn *function);
void set_local_operation(Mat A, PetscSF sf, MatShellGraphLocalFn *function);

}  // namespace shellgraph
