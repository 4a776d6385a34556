// Reads a KSP's configuration, and is the one list of what is reproduced.
#pragma once

#include <petscksp.h>

#include "petsc/objects.hpp"
#include "solvers/settings.hpp"

namespace shellgraph {

struct KspSettings {
  Structure structure;
  Settings settings;  // Without vectors and reports.
};

// Not collective, and the same on all ranks. Throws NotRecordable.
KspSettings read_settings(KSP ksp);

// Call on a KSP whose type has just been set, with that type's name.
void check_private_layout(KSP ksp, std::string_view type);

// Where KSPComputeEigenvalues() and its like expect it after a solve with CG.
void store_lanczos_matrix(KSP ksp, const CgStep *steps);

KSPConvergedReason petsc_reason(Reason reason);

}  // namespace shellgraph
