#include "petsc/ksp/methods.hpp"

#include "petsc/internals/krylov_methods.hpp"
#include "petsc/ksp/settings.hpp"

namespace shellgraph {

void read_cg(KSP ksp, KspSettings &read) {
  const auto &data = data_of<CgData>(ksp);
  refuse_setting_if(data.radius != 0, ksp, "a trust region radius");
  refuse_setting_if(data.objective_target < 0, ksp, "an objective target");
  if (data.single_reduction) read.structure.method = &methods::cg_single_reduction;
  read.structure.hermitian = data.type == KSP_CG_HERMITIAN;
}

void read_gmres(KSP ksp, KspSettings &read) {
  constexpr int longest_restart = 1000;
  const auto &data = data_of<GmresData>(ksp);
  const auto orthogonalization = orthogonalization_of(ksp);
  if (!orthogonalization) throw NotRecordable{describe(ksp) + ": a custom orthogonalization is not recorded"};
  refuse_setting_if(std::min<PetscInt>(data.restart, read.settings.most_iterations) > longest_restart, ksp,
                    "a restart length above 1000");
  read.structure.restart = static_cast<int>(std::min<PetscInt>(data.restart, longest_restart));
  read.structure.orthogonalization = *orthogonalization;
  read.settings.happy_breakdown_tolerance = data.happy_tolerance;
  read.settings.restart_tolerance = data.restart_tolerance;
}

void read_fgmres(KSP ksp, KspSettings &read) {
  refuse_setting_if(modifies_preconditioner(ksp), ksp, "a function that modifies the preconditioner");
  read_gmres(ksp, read);
}

void read_minres(KSP ksp, KspSettings &read) {
  const auto &data = data_of<MinresData>(ksp);
  refuse_setting_if(data.uses_qlp, ksp, "the QLP variant");
  refuse_setting_if(data.inexactness > 0, ksp, "an inexactness tolerance");
  refuse_setting_if(data.has_monitor, ksp, "-ksp_minres_monitor");
  refuse_setting_if(read.settings.accepts_negative_curvature, ksp, "stopping at negative curvature");
  refuse_setting_if(bool_option(object(ksp), "-ksp_minres_old").value_or(false), ksp, "the old implementation");
  read.settings.largest_solution_norm = data.largest_solution_norm;
}

void read_preonly(KSP ksp, KspSettings &read) {
  refuse_setting_if(!read.settings.guess_is_zero, ksp, "a nonzero guess");
  read.structure.norm = Norm::none;
  read.structure.checks_on_host = false;  // It never calls the convergence test.
}

void read_richardson(KSP ksp, KspSettings &read) {
  const auto &data = data_of<RichardsonData>(ksp);
  PC pc = pc_of(ksp);
  const bool leaves_it_to_preconditioner =
      has_own_richardson(pc) && data.scale == 1 && !read.structure.checks_on_host && !has_monitors(ksp) &&
      !fields_of(ksp).is_transposed && !get(MatGetNullSpace, preconditioning_matrix_of(pc));
  // SOR's own iteration is the same as this one, except that it computes and stores no norm.
  const bool is_the_same = has_type(pc, {PCSOR}) && read.structure.norm == Norm::none &&
                           history_capacity_of(ksp) == 0 && !data.scales_itself && read.settings.converges_at_limit;
  refuse_setting_if(leaves_it_to_preconditioner && !is_the_same, ksp, "the preconditioner's own Richardson iteration");
  if (data.scales_itself) read.structure.method = &methods::richardson_self_scaled;
  read.settings.polynomial = {Polynomial::Kind::richardson, data.scale, 0, 0};
}

void read_chebyshev(KSP ksp, KspSettings &read) {
  const auto &data = data_of<ChebyshevData>(ksp);
  KSPChebyshevKind kind = KSP_CHEBYSHEV_FIRST;
  SG_PETSC(KSPChebyshevGetKind(ksp, &kind));
  refuse_setting_if(kind == KSP_CHEBYSHEV_OPT_FOURTH, ksp, "the optimized fourth kind");
  const auto bound = [&](PetscReal ChebyshevData::Bounds::*end, const PetscReal *transform) {
    const auto &source = data.estimated.*end != 0 ? data.estimated : data.provided;
    if (data.given.*end != 0 || source.*end == 0) return data.given.*end;
    return transform[0] * source.lowest + transform[1] * source.highest;
  };
  read.structure.side = Side::left;  // PETSc accepts the right side with no norm, and does the same.
  read.settings.polynomial = {
      kind == KSP_CHEBYSHEV_FIRST ? Polynomial::Kind::chebyshev_first : Polynomial::Kind::chebyshev_fourth, 0,
      bound(&ChebyshevData::Bounds::lowest, data.transform),
      bound(&ChebyshevData::Bounds::highest, data.transform + 2)};
}

}  // namespace shellgraph
