// The report, as text and as JSON. It holds what the calling rank has seen.
#pragma once

#include <petscviewer.h>

#include <string>

namespace shellgraph {

// Starts the run's clocks, and checks -shellgraph_view before there is a run to lose.
void start_view();

void view_report(PetscViewer viewer);
std::string report_as_json();

// Collective on PETSC_COMM_WORLD, at its end. Gives what the options ask for, or else says if nothing was recorded.
void finish_report();

}  // namespace shellgraph
