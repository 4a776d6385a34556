// A captured shell applied to many vectors at once: by its block multiply, or by its re-entrant multiply side by side.
//
// Either is a callback whose two vectors each hold a panel of columns, so it has all the guards of a single multiply.
#pragma once

#include "operators/probing.hpp"
#include "petsc/reading/reading.hpp"

namespace shellgraph {

// Collective, after A has been read. Nothing if single multiplies must do. The view then names a guard that has failed.
std::optional<PanelOperator> read_panel_multiply(Reading &reading, Mat A, bool transposed, std::int64_t vectors);

}  // namespace shellgraph
