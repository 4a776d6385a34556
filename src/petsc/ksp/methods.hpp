// The readers of the settings that belong to one KSP type.
#pragma once

#include "petsc/reading/table.hpp"

namespace shellgraph {

void read_bcgsl(KSP ksp, KspSettings &read);
void read_cg(KSP ksp, KspSettings &read);
void read_chebyshev(KSP ksp, KspSettings &read);
void read_cr(KSP ksp, KspSettings &read);
void read_fcg(KSP ksp, KspSettings &read);
void read_fgmres(KSP ksp, KspSettings &read);
void read_gcr(KSP ksp, KspSettings &read);
void read_gmres(KSP ksp, KspSettings &read);
void read_lsqr(KSP ksp, KspSettings &read);
void read_minres(KSP ksp, KspSettings &read);
void read_preonly(KSP ksp, KspSettings &read);
void read_richardson(KSP ksp, KspSettings &read);
// STCG and NASH.
void read_truncated_cg(KSP ksp, KspSettings &read);
// CGS and TFQMR.
void read_squared_bicg(KSP ksp, KspSettings &read);

}  // namespace shellgraph
