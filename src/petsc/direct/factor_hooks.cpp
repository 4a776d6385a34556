#include "petsc/direct/factor_hooks.hpp"

#include "petsc/base/hooks.hpp"
#include "petsc/direct/direct_factor.hpp"
#include "petsc/direct/gathering.hpp"
#include "petsc/internals/factor_matrix.hpp"

namespace shellgraph {
namespace {

constexpr const char *missing_operation = "the program uses an operation that only that package has";

template <MatFactorType>
PetscErrorCode factor_numerically(Mat factor, Mat A, const MatFactorInfo *settings) {
  return SG_BOUNDARY([&] { DirectFactor::of(factor)->factor(A, *settings); });
}

template <bool transposed>
PetscErrorCode solve_with_factor(Mat factor, Vec b, Vec x) {
  return SG_BOUNDARY([&] {
    const PetscScalar *in = nullptr;
    PetscScalar *out = nullptr;
    SG_PETSC(VecGetArrayRead(b, &in));
    SG_PETSC(VecGetArrayWrite(x, &out));
    const bool is_solved = DirectFactor::of(factor)->solve(transposed, ours(in), ours(out));
    SG_PETSC(VecRestoreArrayWrite(x, &out));
    SG_PETSC(VecRestoreArrayRead(b, &in));
    if (!is_solved) SG_PETSC((transposed ? MatSolveTranspose : MatSolve)(factor, b, x));
  });
}

bool is_dense(Mat A) { return contains(type_of(A), "dense"); }

// Gives the number of leading columns that are done.
PetscInt solve_in_panels(Mat factor, bool transposed, Mat B, Mat X) {
  constexpr PetscInt widest = 64, most_numbers = 1 << 24;
  const PetscInt columns = column_layout(B)->N;
  const PetscInt width = std::min(widest, most_numbers / std::max<PetscInt>(row_layout(B)->N, 1));
  const std::size_t stride_of_b = get(MatDenseGetLDA, B), stride_of_x = get(MatDenseGetLDA, X);
  PetscScalar *x = get(MatDenseGetArray, X);
  const PetscScalar *b = B == X ? x : get(MatDenseGetArrayRead, B);
  PetscInt done = 0;
  for (PetscInt count = 0; (count = std::min(width, columns - done)) > 1; done += count) {
    if (!DirectFactor::of(factor)->solve_at_once(transposed, {row_layout(B), ours(b) + done * stride_of_b, stride_of_b},
                                                 {row_layout(X), ours(x) + done * stride_of_x, stride_of_x},
                                                 static_cast<int>(count)))
      break;
  }
  if (B != X) SG_PETSC(MatDenseRestoreArrayRead(B, &b));
  SG_PETSC(MatDenseRestoreArray(X, &x));
  return done;
}

// X may be B. What the panels leave is solved column by column, so the package can take over on the way.
template <bool transposed>
PetscErrorCode solve_columns_with_factor(Mat factor, Mat B, Mat X) {
  return SG_BOUNDARY([&] {
    if (!is_dense(B) || !is_dense(X)) {
      require(DirectFactor::of(factor)->has_package(), Error::Kind::unsupported,
              "The right-hand sides and the solutions must be dense");
      DirectFactor::of(factor)->hand_back(missing_operation);
      return SG_PETSC((transposed ? MatMatSolveTranspose : MatMatSolve)(factor, B, X));
    }
    Owned<Vec> b, x;
    SG_PETSC(MatCreateVecs(B, nullptr, b.out()));
    SG_PETSC(MatCreateVecs(X, nullptr, x.out()));
    for (PetscInt k = solve_in_panels(factor, transposed, B, X); k < column_layout(B)->N; ++k) {
      Vec column = nullptr;
      SG_PETSC(MatDenseGetColumnVecRead(B, k, &column));
      SG_PETSC(VecCopy(column, b));
      SG_PETSC(MatDenseRestoreColumnVecRead(B, k, &column));
      SG_PETSC((transposed ? MatSolveTranspose : MatSolve)(factor, b, x));
      SG_PETSC(MatDenseGetColumnVec(X, k, &column));
      SG_PETSC(VecCopy(x, column));
      SG_PETSC(MatDenseRestoreColumnVec(X, k, &column));
    }
  });
}

// The trial solve has shown that the matrix is regular, and that the factors have its inertia.
PetscErrorCode get_inertia_of_factor(Mat factor, PetscInt *negative, PetscInt *zero, PetscInt *positive) {
  return SG_BOUNDARY([&] {
    DirectFactor &direct = *DirectFactor::of(factor);
    const bool is_factored = direct.solver_for(false) != nullptr;
    const auto count = static_cast<PetscInt>(direct.summary().negative_pivots);
    if (!is_factored || count < 0) {
      require(direct.has_package(), Error::Kind::unsupported,
              "The inertia needs a Cholesky factorization of a regular real symmetric or Hermitian matrix");
      if (DirectFactor::of(factor)) direct.hand_back(missing_operation);
      return SG_PETSC(MatGetInertia(factor, negative, zero, positive));
    }
    if (negative) *negative = count;
    if (zero) *zero = 0;
    if (positive) *positive = row_layout(factor)->N - count;
  });
}

PetscErrorCode get_info_of_factor(Mat factor, MatInfoType kind, MatInfo *info) {
  return SG_BOUNDARY([&] {
    *info = {};
    info->block_size = 1;
    if (kind != MAT_LOCAL || is_first_rank(comm_of(factor)))
      info->nz_used = info->nz_allocated = static_cast<double>(DirectFactor::of(factor)->summary().entries);
  });
}

PetscErrorCode view_factor(Mat factor, PetscViewer viewer) {
  return SG_BOUNDARY([&] {
    if (has_type(viewer, {PETSCVIEWERASCII})) DirectFactor::of(factor)->view(viewer);
  });
}

template <auto operation, class... Arguments>
PetscErrorCode after_handing_back(Mat factor, Arguments... arguments) {
  return SG_BOUNDARY([&] {
    DirectFactor::of(factor)->hand_back(missing_operation);
    SG_PETSC(operation(factor, arguments...));
  });
}

template <class Visit>
void for_each_factor_hook(Mat factor, bool has_package, const Visit &visit) {
  const FactorFunctions slots = functions_of_factor(factor);
  visit(slots.lufactornumeric, factor_numerically<MAT_FACTOR_LU>);
  visit(slots.choleskyfactornumeric, factor_numerically<MAT_FACTOR_CHOLESKY>);
  visit(slots.solve, solve_with_factor<false>);
  visit(slots.solvetranspose, solve_with_factor<true>);
  visit(slots.matsolve, solve_columns_with_factor<false>);
  visit(slots.matsolvetranspose, solve_columns_with_factor<true>);
  visit(slots.getinertia, get_inertia_of_factor);
  visit(slots.getinfo, get_info_of_factor);
  visit(slots.view, view_factor);
  if (!has_package) return;
  visit(slots.forwardsolve, after_handing_back<MatForwardSolve, Vec, Vec>);
  visit(slots.backwardsolve, after_handing_back<MatBackwardSolve, Vec, Vec>);
  visit(slots.mattransposesolve, after_handing_back<MatMatTransposeSolve, Mat, Mat>);
  visit(slots.getdiagonal, after_handing_back<MatGetDiagonal, Vec>);
}

}  // namespace

void install_factor_hooks(Mat factor, bool has_package) {
  for_each_factor_hook(factor, has_package, [&](auto &slot, auto *hook) { install_hook(factor, slot, hook); });
}

void remove_factor_hooks(Mat factor) {
  for_each_factor_hook(factor, true, [&](auto &slot, auto *hook) { restore_original(factor, slot, hook); });
}

}  // namespace shellgraph
