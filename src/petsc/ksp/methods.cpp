#include "petsc/ksp/methods.hpp"

#include "petsc/internals/krylov_methods.hpp"
#include "petsc/internals/preconditioners.hpp"
#include "petsc/ksp/settings.hpp"
#include "petsc/ksp/special_operators.hpp"

namespace shellgraph {

namespace {

void read_restart(KSP ksp, KspSettings &read, PetscInt restart) {
  constexpr int longest_restart = 1000;
  refuse_setting_if(std::min<PetscInt>(restart, read.settings.most_iterations) > longest_restart, ksp,
                    "a restart length above 1000");
  refuse_setting_if(restart < 1, ksp, "a restart length below 1");
  read.structure.restart = static_cast<int>(std::min<PetscInt>(restart, longest_restart));
}

// SOR's own iteration takes its residuals with the preconditioning matrix and the shift.
bool has_plain_sweeps(PC pc) {
  return has_type(pc, {PCSOR}) && matrix_of(pc) == preconditioning_matrix_of(pc) && is_sor_without_shift(pc) &&
         (get(PCSORGetSymmetric, pc) & ~(SOR_SYMMETRIC_SWEEP | SOR_LOCAL_SYMMETRIC_SWEEP)) == 0;
}

}  // namespace

// PETSc's own form is sound only for real numbers and on the left side.
void read_bcgsl(KSP ksp, KspSettings &read) {
  const auto &data = data_of<BcgslData>(ksp);
  refuse_setting_if(is_complex, ksp, "a complex system");
  refuse_setting_if(read.structure.side == Side::right, ksp, "the right side");
  refuse_setting_if(data.degree > methods::highest_bcgsl_degree, ksp, "a degree above 8");
  refuse_setting_if((data.is_convex && data.degree > 1) || !data.uses_pseudo_inverse, ksp,
                    "a polynomial other than the default one");
  refuse_setting_if(data.refresh_threshold > 0, ksp, "refreshing the residual");
  read.structure.degree = static_cast<int>(data.degree);
}

void read_lsqr(KSP /*ksp*/, KspSettings &read) { read.read_operators = read_least_squares_operators; }

void read_cg(KSP ksp, KspSettings &read) {
  const auto &data = data_of<CgData>(ksp);
  auto &own = read.settings.own.as<CgSettings>();
  own.accepts_negative_curvature = get(KSPGetConvergedNegativeCurvature, ksp);
  if (data.has_region()) {
    read.structure.method = &methods::cg_in_region;
    own.radius = data.radius;
    own.objective_target = data.objective_target;
  }
  if (data.single_reduction) read.structure.method = &methods::cg_single_reduction;
  read.structure.hermitian = data.type == KSP_CG_HERMITIAN;
}

// PETSc raises its own error for what is refused here.
void read_truncated_cg(KSP ksp, KspSettings &read) {
  const auto &data = data_of<TruncatedCgData>(ksp);
  refuse_setting_if(is_complex, ksp, "a complex system");
  refuse_setting_if(data.radius < 0, ksp, "a negative radius");
  const PetscInt unknowns = row_layout(matrix_of(pc_of(ksp)))->N;
  read.settings.guess_is_zero = true;
  auto &own = read.settings.own.as<CgSettings>();
  own.accepts_negative_curvature = get(KSPGetConvergedNegativeCurvature, ksp);
  own.radius = data.radius;
  own.is_in_preconditioners_norm = data.norm == TruncatedCgData::preconditioners_norm;
  own.most_steps = static_cast<int>(std::min<PetscInt>(unknowns, read.settings.most_iterations));
}

void read_gmres(KSP ksp, KspSettings &read) {
  const auto &data = data_of<GmresData>(ksp);
  const auto orthogonalization = orthogonalization_of(ksp);
  if (!orthogonalization) throw NotRecordable{ksp, "a custom orthogonalization is not recorded"};
  read_restart(ksp, read, data.restart);
  if (get(KSPGetComputeSingularValues, ksp)) {
    constexpr double most_kept_entries = 1 << 24;
    refuse_setting_if(!data.singular_value_work, ksp, "estimating eigenvalues that were asked for after the set-up");
    refuse_setting_if(1.0 * read.settings.most_iterations * read.structure.restart > most_kept_entries, ksp,
                      "estimating eigenvalues with so high a limit on iterations");
  }
  read.structure.orthogonalization = *orthogonalization;
  read.settings.own.as<GmresSettings>() = {data.happy_tolerance, data.restart_tolerance};
}

void read_fgmres(KSP ksp, KspSettings &read) {
  refuse_setting_if(modifies_preconditioner(ksp), ksp, "a function that modifies the preconditioner");
  read_gmres(ksp, read);
}

void read_fcg(KSP ksp, KspSettings &read) {
  refuse_setting_if(is_complex && data_of<CgData>(ksp).type != KSP_CG_HERMITIAN, ksp, "a complex symmetric matrix");
  read_restart(ksp, read, get(KSPFCGGetMmax, ksp));
  read.settings.own.as<FcgSettings>().drops_all_directions =
      get(KSPFCGGetTruncationType, ksp) == KSP_FCD_TRUNC_TYPE_NOTAY;
}

void read_gcr(KSP ksp, KspSettings &read) {
  refuse_setting_if(modifies_preconditioner(ksp), ksp, "a function that modifies the preconditioner");
  read_restart(ksp, read, get(KSPGCRGetRestart, ksp));
}

// PETSc's CR updates the unpreconditioned residual with the wrong sign, so its norms cannot be reproduced sensibly.
void read_cr(KSP ksp, KspSettings &read) {
  refuse_setting_if(read.structure.norm == Norm::unpreconditioned, ksp, "the unpreconditioned norm");
}

// On the right side, PETSc applies the preconditioner to the guess too.
void read_squared_bicg(KSP ksp, KspSettings &read) {
  refuse_setting_if(read.structure.norm == Norm::natural, ksp, "the natural norm");
  refuse_setting_if(read.structure.side == Side::right && !read.settings.guess_is_zero, ksp,
                    "a nonzero guess on the right side");
}

void read_minres(KSP ksp, KspSettings &read) {
  const auto &data = data_of<MinresData>(ksp);
  refuse_setting_if(data.uses_qlp, ksp, "the QLP variant");
  refuse_setting_if(data.inexactness > 0, ksp, "an inexactness tolerance");
  refuse_setting_if(data.has_monitor, ksp, "-ksp_minres_monitor");
  refuse_setting_if(get(KSPGetConvergedNegativeCurvature, ksp), ksp, "stopping at negative curvature");
  refuse_setting_if(bool_option(object(ksp), "-ksp_minres_old").value_or(false), ksp, "the old implementation");
  read.settings.own.as<MinresSettings>().largest_solution_norm = data.largest_solution_norm;
}

void read_preonly(KSP ksp, KspSettings &read) {
  refuse_setting_if(!read.settings.guess_is_zero, ksp, "a nonzero guess");
  read.structure.norm = Norm::none;
  read.keeps_history = false;
  read.structure.checks_on_host = read.structure.has_trust_region = false;  // It never calls the convergence test.
}

void read_richardson(KSP ksp, KspSettings &read) {
  const auto &data = data_of<RichardsonData>(ksp);
  PC pc = pc_of(ksp);
  const bool has_plain_test = !read.structure.checks_on_host && !read.structure.has_trust_region;
  const bool leaves_it_to_preconditioner = has_own_richardson(pc) && !find<IsSubstituted>(pc) && data.scale == 1 &&
                                           has_plain_test && !has_monitors(ksp) && !fields_of(ksp).is_transposed &&
                                           !get(MatGetNullSpace, preconditioning_matrix_of(pc));
  read.settings.polynomial = {Polynomial::Kind::richardson, data.scale, 0, 0};
  if (!leaves_it_to_preconditioner) {
    if (data.scales_itself) read.structure.method = &methods::richardson_self_scaled;
    return;
  }
  if (is_multigrid(pc)) {
    read.structure.method = &methods::multigrid_iteration;
    read.read_operators = read_multigrid_iteration_operators;
  } else {
    refuse_setting_if(!has_plain_sweeps(pc), ksp, "the preconditioner's own Richardson iteration");
  }
  // Neither uses the KSP's norm or test. SOR always goes on to the limit, and multigrid has a test of its own.
  read.structure.norm = Norm::none;
  read.settings.tests_norm = read.keeps_history = false;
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
