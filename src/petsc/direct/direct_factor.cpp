#include "petsc/direct/direct_factor.hpp"

#include <tuple>

#include "comm/together.hpp"
#include "petsc/base/hooks.hpp"
#include "petsc/base/internal_objects.hpp"
#include "petsc/base/report.hpp"
#include "petsc/base/vectors.hpp"
#include "petsc/direct/factor_hooks.hpp"
#include "petsc/internals/factor_matrix.hpp"
#include "petsc/internals/postponed_setup.hpp"
#include "petsc/internals/solver.hpp"
#include "petsc/reading/aij.hpp"
#include "petsc/reading/conversion.hpp"

namespace shellgraph {
namespace {

// It expires with the object.
std::weak_ptr<PC> weak_handle(PC pc) {
  auto &shared = attached<std::shared_ptr<PC>>(pc, "shellgraph weak handle");
  if (!shared) shared = std::make_shared<PC>(pc);
  return shared;
}

bool is_lu(Mat factor) { return get(MatGetFactorType, factor) == MAT_FACTOR_LU; }

}  // namespace

void factor_symbolically(Mat factor, const SymbolicCall &call) {
  IS rows = call.row_order, columns = call.column_order;
  Owned<IS> new_rows, new_columns;
  if (rows && find<PostponedOrdering>(rows)) {
    SG_PETSC(MatGetOrdering(call.matrix, MATORDERINGND, new_rows.out(), new_columns.out()));
    std::tie(rows, columns) = std::pair(new_rows.get(), new_columns.get());
  }
  const FactorFunctions functions = functions_of_factor(factor);
  SG_PETSC(is_lu(factor)
               ? original(factor, functions.lufactorsymbolic)(factor, call.matrix, rows, columns, &call.settings)
               : original(factor, functions.choleskyfactorsymbolic)(factor, call.matrix, rows, &call.settings));
}

void solve_on_host(PC pc, bool transposed, Scalar *vector) {
  Owned<Vec> b, x;
  SG_PETSC(MatCreateVecs(preconditioning_matrix_of(pc), x.out(), b.out()));
  set_values(b, std::vector(vector, vector + local_size(b)));
  SG_PETSC((transposed ? MatSolveTranspose : MatSolve)(factor_of(pc), b, x));
  const std::vector<Scalar> solution = values_of(x);
  std::copy(solution.begin(), solution.end(), vector);
}

DirectFactor *DirectFactor::of(Mat factor) {
  auto *direct = factor ? find<DirectFactor>(factor) : nullptr;
  return direct && direct->is_at_work_ ? direct : nullptr;
}

void DirectFactor::take_over(Mat factor, PC owner, SymbolicCall call, const DirectSettings &settings) {
  auto &direct = attached<DirectFactor>(factor);
  direct.factor_ = factor;
  if (owner) direct.owner_ = weak_handle(owner);
  direct.call_ = std::move(call);
  direct.settings_ = settings;
  direct.has_values_ = false;
  direct.is_current_ = {};
  if (std::exchange(direct.is_at_work_, true)) return;
  if (direct.has_package() && ranks_of(comm_of(factor)) > 1) direct.roll_call_.emplace(comm_of(factor));
  direct.was_preallocated_ = std::exchange(fields_of_factor(factor).is_preallocated, PETSC_TRUE);
  install_factor_hooks(factor, direct.has_package());
}

bool DirectFactor::has_package() const {
  return std::string_view(get(MatFactorGetSolverType, factor_)) != own_solver_type;
}

void DirectFactor::discard_factors() {
  for (GatheredSolver &solver : solvers_) solver.discard();
  is_current_ = {};
}

void DirectFactor::leave_to_package() {
  was_left_ = true;
  if (!std::exchange(is_at_work_, false)) return;
  discard_factors();
  roll_call_.reset();
  remove_factor_hooks(factor_);
  fields_of_factor(factor_).is_assembled = PETSC_FALSE;
  fields_of_factor(factor_).is_preallocated = was_preallocated_ ? PETSC_TRUE : PETSC_FALSE;
}

void DirectFactor::hand_back(const std::string &cause) {
  const FactorFields fields = fields_of_factor(factor_);
  const std::string subject =
      is_block() ? "a preconditioner's block" : "a matrix of " + std::to_string(row_layout(factor_)->N) + " rows";
  const std::string text = has_package()
                               ? subject + " is left to " + get(MatFactorGetSolverType, factor_) + ": " + cause
                               : "the factorization of " + subject + " has failed: " + cause;
  note_cause("direct solver", text);
  if (!is_block()) notice(comm_of(factor_), text);  // Each rank has blocks, so their reader speaks for all.
  if (has_package()) {
    leave_to_package();
    factor_symbolically(factor_, call_);
    if (has_values_ && fields.error == MAT_FACTOR_NOERROR)
      SG_PETSC(
          (is_lu(factor_) ? MatLUFactorNumeric : MatCholeskyFactorNumeric)(factor_, call_.matrix, &call_.settings));
  } else {
    discard_factors();
    fields.error = MAT_FACTOR_NUMERIC_ZEROPIVOT;  // After this one, PETSc tries again with the next values.
  }
  // A preconditioner looks for a failure only in its set-up.
  if (const auto owner = owner_.lock(); owner && fields.error != MAT_FACTOR_NOERROR)
    SG_PETSC(PCSetFailedReason(*owner, static_cast<PCFailedReason>(fields.error)));
}

void DirectFactor::leave_other_blocks(const std::string &cause) {
  if (has_package()) return hand_back(cause);
  settings_.is_block = false;
  solver_for(false);
}

bool DirectFactor::try_to_hand_back(const std::string &cause) {
  needs_package = true;
  if (roll_call_ && !roll_call_->finds_all_ranks()) return false;
  hand_back(cause);
  return true;
}

bool DirectFactor::stays() {
  if (has_package() && on_any_rank(comm_of(factor_), needs_package))
    hand_back("the program uses what only that package has");
  return is_at_work_ && fields_of_factor(factor_).error == MAT_FACTOR_NOERROR;
}

// The program may change its matrix and keep the factors, and the package may yet need the old values.
void DirectFactor::keep_values_of(Mat A) {
  const std::uint64_t pattern = is_aij(A) ? AijRows::of(A).pattern_hash() : 0;
  const bool fits = std::exchange(copied_pattern_, pattern) == pattern && has_values_ && is_aij(A) &&
                    type_of(A) == type_of(call_.matrix.get());
  if (on_any_rank(comm_of(A), !fits)) {
    SG_PETSC(MatDuplicate(A, MAT_COPY_VALUES, call_.matrix.out()));
  } else {
    SG_PETSC(MatCopy(A, call_.matrix, SAME_NONZERO_PATTERN));
  }
  SG_PETSC(MatSetErrorIfFailure(call_.matrix, raises_failures(A)));
  has_values_ = true;
}

Owned<Mat> DirectFactor::factored_matrix(bool transposed) const {
  const WithoutOptions internal;
  Owned<Mat> aij = as_aij(call_.matrix), result;
  if (slot_for(transposed) == 0) return aij;
  SG_PETSC(MatTranspose(aij, MAT_INITIAL_MATRIX, result.out()));
  return result;
}

std::string DirectFactor::factor_slot(int slot) {
  std::string cause = solvers_[slot].factor(factored_matrix(slot == 1), settings_);
  is_current_[slot] = cause.empty();
  return cause;
}

void DirectFactor::factor(Mat A, const MatFactorInfo &settings) {
  const bool has_been_factored = has_values_;
  call_.settings = settings;
  is_current_ = {};
  {
    const WithoutOptions internal;
    keep_values_of(A);
  }
  fields_of_factor(factor_).is_assembled = PETSC_TRUE;
  fields_of_factor(factor_).error = MAT_FACTOR_NOERROR;
  ++set_ups_;
  if (!stays() || row_layout(A)->N == 0 || is_block()) return;
  // The graph will factor. If the values are needed before that, their solve does it.
  if (has_been_factored && solver_to_renew() && must_spare_capture()) return;
  if (const std::string cause = factor_slot(0); !cause.empty()) return hand_back(cause);
  if (const auto solver = solvers_[0].solver(); solver && has_package())
    note_cause("direct solver", solver->factors().library + " stands in for " + get(MatFactorGetSolverType, factor_));
}

GatheredSolver *DirectFactor::solver_for(bool transposed) {
  require(has_values_, Error::Kind::state, "There has been no numeric factorization");
  if (!stays()) return nullptr;
  if (is_block() && settings_.is_optional) {
    hand_back("it is used outside a recorded solve");
    return nullptr;
  }
  const int slot = slot_for(transposed);
  if (const std::string cause = is_current_[slot] ? "" : factor_slot(slot); !cause.empty()) {
    hand_back(cause);
    return nullptr;
  }
  return &solvers_[slot];
}

bool DirectFactor::solve(bool transposed, const Scalar *b, Scalar *x) {
  GatheredSolver *solver = solver_for(transposed);
  if (!solver) return false;
  PetscLayout rows = row_layout(call_.matrix), columns = column_layout(call_.matrix);
  const std::string cause = solver->solve({transposed ? columns : rows, b, 0}, {transposed ? rows : columns, x, 0}, 1);
  if (!cause.empty()) hand_back(cause);
  return cause.empty();
}

// cuDSS may move its work arrays for this, and a graph of the caller's could not follow them.
bool DirectFactor::solve_at_once(bool transposed, Columns<const Scalar> b, Columns<Scalar> x, int columns) {
  GatheredSolver *solver = is_in_callers_graph ? nullptr : solver_for(transposed);
  // After a failure, the factors are not trusted until they have been computed and tried again.
  return solver && (is_current_[slot_for(transposed)] = solver->solve(b, x, columns).empty());
}

std::shared_ptr<DirectSolver> DirectFactor::solver_to_renew() const {
  return has_values_ && !needs_package && ranks_of(comm_of(factor_)) == 1 ? solvers_[0].solver() : nullptr;
}

void DirectFactor::view(PetscViewer viewer) const {
  const auto solver = solvers_[0].solver();
  const std::string library = solver ? solver->factors().library : "no factors";
  const std::string role = has_package() ? std::string(", in place of ") + get(MatFactorGetSolverType, factor_) : "";
  if (is_block() && !solver)
    return SG_PETSC(PetscViewerASCIIPrintf(viewer, "shellgraph: side by side with other blocks%s\n", role.c_str()));
  SG_PETSC(PetscViewerASCIIPrintf(viewer, "shellgraph: %s%s; factorizations with this analysis: %lld\n",
                                  library.c_str(), role.c_str(), static_cast<long long>(summary().factorizations)));
}

}  // namespace shellgraph
