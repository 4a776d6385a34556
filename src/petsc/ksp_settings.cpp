// Several settings have no getter, and their structs are in headers that PETSc does not install. So the structs'
// beginnings are described here, and each new KSP is checked against its known defaults before they are trusted.
#include "petsc/ksp_settings.hpp"

#include <petsc/private/kspimpl.h>
#include <petsc/private/matimpl.h>
#include <petsc/private/pcimpl.h>

#include <climits>
#include <optional>
#include <set>

#include "petsc/options.hpp"
#include "petsc/overrides.hpp"
#include "petsc/versions.hpp"

namespace shellgraph {
namespace {

struct CgData {
  KSPCGType type;
  PetscScalar *off_diagonal, *diagonal;  // Of the Lanczos matrix.
  void *eigenvalue_work[2];
  PetscReal radius, objective, objective_target;
  PetscBool single_reduction;
};

struct GmresData {
  void *work[PETSC_VERSION_GE(3, 26, 0) ? 8 : 9];
  PetscReal happy_tolerance;
  PetscInt restart, extra_vectors;
#if PETSC_VERSION_LT(3, 26, 0)
  PetscErrorCode (*orthogonalize)(KSP, PetscInt);
  KSPGMRESCGSRefinementType refinement;
#endif
  void *vectors[2];
  PetscBool preallocates;
  PetscInt allocation[3];
  void *chunks[2];
  PetscInt counts[3];
  void *solution[2];
  PetscReal first_norm, restart_tolerance;
};

struct FgmresData {
  GmresData gmres;
  void *directions[2];
  PetscErrorCode (*modify_preconditioner)(KSP, PetscInt, PetscInt, PetscReal, void *);
};

struct MinresData {
  PetscReal happy_tolerance, inexactness;
  PetscBool uses_qlp;
  PetscReal largest_solution_norm, switch_condition;
  PetscBool has_monitor;
};

struct RichardsonData {
  PetscReal scale;
  PetscBool scales_itself;
};

struct ChebyshevData {
  struct Bounds {
    PetscReal lowest, highest;
  } given, estimated, provided;
  void *weights;
  PetscInt weight_count;
  KSP estimator;
  PetscReal transform[4];
};

template <class Data>
const Data &data_of(KSP ksp) {
  return *static_cast<const Data *>(ksp->data);
}

#if PETSC_VERSION_GE(3, 25, 0)
const auto keeps_preconditioner = KSPFlexibleModifyPCNoChange;
#else
const auto keeps_preconditioner = KSPFGMRESModifyPCNoChange;
#endif

// Nothing for the user's own function.
std::optional<Orthogonalization> orthogonalization_of(KSP ksp) {
#if PETSC_VERSION_GE(3, 26, 0)
  if (ksp->orthog == KSPOrthogonalizationModifiedGramSchmidt) return Orthogonalization::modified;
  if (ksp->orthog != KSPOrthogonalizationClassicalGramSchmidt) return std::nullopt;
  if (ksp->cgstype == KSP_ORTHOGONALIZATION_CGS_REFINE_NEVER) return Orthogonalization::classical;
  if (ksp->cgstype == KSP_ORTHOGONALIZATION_CGS_REFINE_ALWAYS) return Orthogonalization::classical_refined;
#else
  const auto &data = data_of<GmresData>(ksp);
  if (data.orthogonalize == KSPGMRESModifiedGramSchmidtOrthogonalization) return Orthogonalization::modified;
  if (data.orthogonalize != KSPGMRESClassicalGramSchmidtOrthogonalization) return std::nullopt;
  if (data.refinement == KSP_GMRES_CGS_REFINE_NEVER) return Orthogonalization::classical;
  if (data.refinement == KSP_GMRES_CGS_REFINE_ALWAYS) return Orthogonalization::classical_refined;
#endif
  return Orthogonalization::classical_refined_if_needed;
}

std::set<std::string, std::less<>> unknown_layouts;

bool has_expected_layout(KSP ksp, std::string_view type) {
  if (type == KSPCG) {
    SG_PETSC(KSPCGSetRadius(ksp, 2));
    const bool matches = data_of<CgData>(ksp).radius == 2;
    SG_PETSC(KSPCGSetRadius(ksp, 0));
    return matches;
  }
  if (type == KSPGMRES || type == KSPFGMRES) {
    const auto &data = data_of<GmresData>(ksp);
    if (data.happy_tolerance != PetscReal(1e-30) || data.restart != 30) return false;
    return type == KSPGMRES ? data.restart_tolerance == PetscReal(0.1)
                            : data_of<FgmresData>(ksp).modify_preconditioner == keeps_preconditioner;
  }
  if (type == KSPMINRES) {
    const auto &data = data_of<MinresData>(ksp);
    return data.largest_solution_norm > 1 && data.largest_solution_norm == data.switch_condition;
  }
  if (type == KSPRICHARDSON) return data_of<RichardsonData>(ksp).scale == 1;
  return type != KSPCHEBYSHEV || data_of<ChebyshevData>(ksp).transform[3] == PetscReal(1.1);
}

void refuse_if(bool condition, KSP ksp, const char *what) {
  if (condition) throw NotRecordable{describe(ksp) + ": " + what + " is not recorded"};
}

void read_cg(KSP ksp, KspSettings &read) {
  const auto &data = data_of<CgData>(ksp);
  refuse_if(data.radius != 0, ksp, "a trust region radius");
  refuse_if(data.objective_target < 0, ksp, "an objective target");
  read.structure.method = data.single_reduction ? Method::cg_single_reduction : Method::cg;
  read.structure.hermitian = data.type == KSP_CG_HERMITIAN;
}

void read_gmres(KSP ksp, KspSettings &read) {
  const auto &data = data_of<GmresData>(ksp);
  const bool is_flexible = has_type(ksp, {KSPFGMRES});
  const auto orthogonalization = orthogonalization_of(ksp);
  refuse_if(is_flexible && data_of<FgmresData>(ksp).modify_preconditioner != keeps_preconditioner, ksp,
            "a function that modifies the preconditioner");
  refuse_if(!orthogonalization, ksp, "a custom orthogonalization");
  // PETSc allocates the basis as it grows, so a huge restart length may never be reached.
  refuse_if(std::min(data.restart, ksp->max_it) > 1000, ksp, "a restart length above 1000");
  read.structure.method = is_flexible ? Method::fgmres : Method::gmres;
  read.structure.restart = static_cast<int>(std::min<PetscInt>(data.restart, 1000));
  read.structure.orthogonalization = *orthogonalization;
  read.settings.happy_breakdown_tolerance = data.happy_tolerance;
  read.settings.restart_tolerance = data.restart_tolerance;
}

void read_minres(KSP ksp, KspSettings &read) {
  const auto &data = data_of<MinresData>(ksp);
  refuse_if(data.uses_qlp, ksp, "the QLP variant");
  refuse_if(data.inexactness > 0, ksp, "an inexactness tolerance");
  refuse_if(data.has_monitor, ksp, "-ksp_minres_monitor");
  refuse_if(ksp->converged_neg_curve, ksp, "stopping at negative curvature");
  refuse_if(bool_option(object(ksp), "-ksp_minres_old").value_or(false), ksp, "the old implementation");
  read.structure.method = Method::minres;
  read.settings.largest_solution_norm = data.largest_solution_norm;
}

void read_richardson(KSP ksp, KspSettings &read) {
  const auto &data = data_of<RichardsonData>(ksp);
  const bool has_standard_test = ksp->converged == KSPConvergedDefault || ksp->converged == KSPConvergedSkip;
  refuse_if(ksp->pc->ops->applyrichardson && data.scale == 1 && has_standard_test && ksp->numbermonitors == 0 &&
                !ksp->transpose_solve && !ksp->pc->pmat->nullsp,
            ksp, "the preconditioner's own Richardson iteration");
  read.structure.method = data.scales_itself ? Method::richardson_self_scaled : Method::richardson;
  read.settings.polynomial = {Polynomial::Kind::richardson, data.scale, 0, 0};
}

void read_chebyshev(KSP ksp, KspSettings &read) {
  const auto &data = data_of<ChebyshevData>(ksp);
  KSPChebyshevKind kind = KSP_CHEBYSHEV_FIRST;
  SG_PETSC(KSPChebyshevGetKind(ksp, &kind));
  refuse_if(kind == KSP_CHEBYSHEV_OPT_FOURTH, ksp, "the optimized fourth kind");
  const auto bound = [&](PetscReal ChebyshevData::Bounds::*end, const PetscReal *transform) {
    const auto &source = data.estimated.*end != 0 ? data.estimated : data.provided;
    if (data.given.*end != 0 || source.*end == 0) return data.given.*end;
    return transform[0] * source.lowest + transform[1] * source.highest;
  };
  read.structure.method = Method::chebyshev;
  read.structure.side = Side::left;  // PETSc accepts the right side with no norm, and does the same.
  read.settings.polynomial = {
      kind == KSP_CHEBYSHEV_FIRST ? Polynomial::Kind::chebyshev_first : Polynomial::Kind::chebyshev_fourth, 0,
      bound(&ChebyshevData::Bounds::lowest, data.transform),
      bound(&ChebyshevData::Bounds::highest, data.transform + 2)};
}

KspSettings read_common(KSP ksp) {
  refuse_if(ksp->calc_ritz || (ksp->calc_sings && (!has_type(ksp, {KSPCG}) || ksp->max_it > 1'000'000)), ksp,
            "estimating eigenvalues");
  refuse_if(ksp->pc_side == PC_SYMMETRIC, ksp, "symmetric preconditioning");
  refuse_if(scales_diagonally(ksp->pc), ksp, "PCSetDiagonalScale()");
  refuse_if(ksp->pc->ops->applyBA, ksp, "a preconditioner that applies the operator itself");
  refuse_if(ksp->chknorm >= 0, ksp, "-ksp_check_norm_iteration");
  refuse_if(ksp->err_hist, ksp, "the error history");
  refuse_if(ksp->max_it < 1, ksp, "a solve with no iterations");
  refuse_if(ksp->vec_sol && has_replaced_inner_product(ksp->vec_sol), ksp, "an inner product that is not PETSc's");

  KspSettings read{};
  read.structure.side = ksp->pc_side == PC_RIGHT ? Side::right : Side::left;
  read.structure.norm = ksp->normtype == KSP_NORM_PRECONDITIONED     ? Norm::preconditioned
                        : ksp->normtype == KSP_NORM_UNPRECONDITIONED ? Norm::unpreconditioned
                        : ksp->normtype == KSP_NORM_NATURAL          ? Norm::natural
                                                                     : Norm::none;
  Settings &settings = read.settings;
  settings.guess_is_zero = ksp->guess_zero;
  settings.relative_tolerance = ksp->rtol;
  settings.absolute_tolerance = ksp->abstol;
  settings.divergence_tolerance = ksp->divtol;
  settings.fewest_iterations = static_cast<int>(std::min<PetscInt>(ksp->min_it, INT_MAX));
  settings.most_iterations = static_cast<int>(std::min<PetscInt>(ksp->max_it, INT_MAX - 1));
  settings.accepts_negative_curvature = ksp->converged_neg_curve;
  if (ksp->converged == KSPConvergedDefault && ksp->cnvP) {
    const auto &test = *static_cast<const KSPConvergedDefaultCtx *>(ksp->cnvP);
    settings.tests_norm = ksp->normtype != KSP_NORM_NONE;
    settings.converges_at_limit = test.convmaxits;
    settings.reference = test.initialrtol      ? Reference::first_residual
                         : test.mininitialrtol ? Reference::smaller_of_both
                                               : Reference::right_hand_side;
  } else if (ksp->converged == KSPConvergedSkip) {
    settings.converges_at_limit = true;
  } else {
    read.structure.checks_on_host = true;
  }
  return read;
}

}  // namespace

void check_private_layout(KSP ksp, std::string_view type) {
  if (!has_expected_layout(ksp, type)) unknown_layouts.emplace(type);
}

KspSettings read_settings(KSP ksp) {
  refuse_if(!has_type(ksp, {KSPCG, KSPGMRES, KSPFGMRES, KSPBCGS, KSPMINRES, KSPRICHARDSON, KSPCHEBYSHEV}), ksp,
            "this method");
  refuse_if(unknown_layouts.count(type_of(ksp)) > 0, ksp, "this PETSc version's form of the method");
  KspSettings read = read_common(ksp);
  if (has_type(ksp, {KSPCG})) read_cg(ksp, read);
  if (has_type(ksp, {KSPGMRES, KSPFGMRES})) read_gmres(ksp, read);
  if (has_type(ksp, {KSPBCGS})) read.structure.method = Method::bcgs;
  if (has_type(ksp, {KSPMINRES})) read_minres(ksp, read);
  if (has_type(ksp, {KSPRICHARDSON})) read_richardson(ksp, read);
  if (has_type(ksp, {KSPCHEBYSHEV})) read_chebyshev(ksp, read);
  return read;
}

void store_lanczos_matrix(KSP ksp, const CgStep *steps) {
  const auto &data = data_of<CgData>(ksp);
  for (PetscInt k = 0; k < ksp->its && data.diagonal; ++k) {
    const Real weight = root(steps[k].beta);
    const Scalar coupling = k == 0 ? Scalar(0) : weight / steps[k - 1].alpha;
    ours(data.off_diagonal)[k] = coupling;
    if (!is_zero(steps[k].alpha)) ours(data.diagonal)[k] = weight * coupling + Real(1) / steps[k].alpha;
  }
}

KSPConvergedReason petsc_reason(Reason reason) {
  switch (reason) {
    case Reason::none:
    case Reason::from_callback: break;
    case Reason::converged_relative: return KSP_CONVERGED_RTOL;
    case Reason::converged_absolute: return KSP_CONVERGED_ATOL;
    case Reason::converged_iterations: return KSP_CONVERGED_ITS;
    case Reason::converged_negative_curvature: return KSP_CONVERGED_NEG_CURVE;
    case Reason::converged_step_length: return KSP_CONVERGED_STEP_LENGTH;
    case Reason::converged_happy_breakdown: return KSP_CONVERGED_HAPPY_BREAKDOWN;
    case Reason::diverged_null: return KSP_DIVERGED_NULL;
    case Reason::diverged_iterations: return KSP_DIVERGED_ITS;
    case Reason::diverged_growth: return KSP_DIVERGED_DTOL;
    case Reason::diverged_breakdown: return KSP_DIVERGED_BREAKDOWN;
    case Reason::diverged_indefinite_preconditioner: return KSP_DIVERGED_INDEFINITE_PC;
    case Reason::diverged_indefinite_matrix: return KSP_DIVERGED_INDEFINITE_MAT;
    case Reason::diverged_not_finite: return KSP_DIVERGED_NANORINF;
  }
  return KSP_CONVERGED_ITERATING;
}

}  // namespace shellgraph
