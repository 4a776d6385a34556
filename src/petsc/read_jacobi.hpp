// The diagonal and block-diagonal preconditioners.
#pragma once

#include "petsc/reading.hpp"

namespace shellgraph {

OperatorPtr record_identity(Reading &reading, PC pc);
OperatorPtr record_jacobi(Reading &reading, PC pc);
OperatorPtr record_point_block_jacobi(Reading &reading, PC pc, bool transposed);
OperatorPtr record_block_jacobi(Reading &reading, PC pc, bool transposed);

}  // namespace shellgraph
