// A safety net under the readers of preconditioners. It cannot stand in for reading a setting, since on a nearly
// diagonal or badly scaled matrix quite different preconditioners give almost the same result.
#pragma once

#include "petsc/reading/reading.hpp"

namespace shellgraph {

// Compares the operator with PCApply() on one vector, unless it has been compared before. Throws NotRecordable if the
// two differ.
void verify_preconditioner(Reading &reading, PC pc, bool transposed, const OperatorPtr &op);

// A reader that verifies what `read` gives, if that is exact up to rounding.
template <auto read>
OperatorPtr verified(Reading &reading, PC pc, bool transposed) {
  const int inexact_before = reading.inexact_nodes();
  OperatorPtr op = read(reading, pc, transposed);
  if (reading.inexact_nodes() == inexact_before) verify_preconditioner(reading, pc, transposed, op);
  return op;
}

}  // namespace shellgraph
