#include "petsc/mat/level_matrix.hpp"

#include "petsc/internals/matrix.hpp"
#include "petsc/internals/solver.hpp"
#include "petsc/mat/mirror.hpp"
#include "petsc/mat/whole_rows.hpp"

namespace shellgraph {
namespace {

struct LevelState {
  static constexpr const char *key = "shellgraph level";

  LevelSource source;
  std::optional<BlockWriter> writer;  // For when it has become an AIJ matrix.
};

bool is_level_matrix(Mat A) { return A && has_type(A, {level_matrix_type}); }

const LevelSource &source_of(Mat A) { return attached<LevelState>(A).source; }

template <auto function, class... Arguments>
PetscErrorCode as_aij_matrix(Mat A, Arguments... arguments) {
  return SG_BOUNDARY([&] {
    turn_into_aij(A);
    SG_PETSC(function(A, arguments...));
  });
}

// The other ranks need not be making the same call.
template <auto function, class... Arguments>
PetscErrorCode as_aij_matrix_on_one_rank(Mat A, Arguments... arguments) {
  return SG_BOUNDARY([&] {
    require(ranks_of(comm_of(A)) == 1, Error::Kind::state,
            "This level's entries are on the device; first call MatConvert(A, MATAIJ, MAT_INPLACE_MATRIX, &A) on all "
            "ranks");
    SG_PETSC(as_aij_matrix<function>(A, arguments...));
  });
}

enum class Call { collective, local };

template <auto function, Call call, class... Arguments>
AnyOperation forwarder(PetscErrorCode (* /*same*/)(Mat, Arguments...)) {
  return reinterpret_cast<AnyOperation>(call == Call::local ? as_aij_matrix_on_one_rank<function, Arguments...>
                                                            : as_aij_matrix<function, Arguments...>);
}

template <auto function, Call call = Call::collective>
void forward(Mat A, MatOperation operation) {
  SG_PETSC(MatSetOperation(A, operation, forwarder<function, call>(function)));
}

PetscErrorCode give_level_info(Mat A, MatInfoType kind, MatInfo *info) {
  return SG_BOUNDARY([&] {
    double entries = source_of(A).matrix->pattern.local.entries();
    if (kind != MAT_LOCAL)
      SG_MPI(
          MPI_Allreduce(MPI_IN_PLACE, &entries, 1, MPI_DOUBLE, kind == MAT_GLOBAL_MAX ? MPI_MAX : MPI_SUM, comm_of(A)));
    *info = {};
    info->block_size = 1;
    info->nz_used = info->nz_allocated = entries;
  });
}

PetscErrorCode view_level(Mat A, PetscViewer viewer) {
  return SG_BOUNDARY([&] {
    if (get(PetscViewerGetFormat, viewer) == PETSC_VIEWER_ASCII_INFO) return;
    turn_into_aij(A);
    SG_PETSC(functions_of(A).view(A, viewer));
  });
}

PetscErrorCode factor_level(Mat A, MatFactorType kind, Mat *factor) {
  return as_aij_matrix<MatGetFactor>(A, MATSOLVERPETSC, kind, factor);
}

void set_level_operations(Mat A) {
  SG_PETSC(MatSetOperation(A, MATOP_GETINFO, reinterpret_cast<AnyOperation>(give_level_info)));
  functions_of(A).view = view_level;
  forward<MatMult>(A, MATOP_MULT);
  forward<MatMultAdd>(A, MATOP_MULT_ADD);
  forward<MatMultTranspose>(A, MATOP_MULT_TRANSPOSE);
  forward<MatMultTransposeAdd>(A, MATOP_MULT_TRANSPOSE_ADD);
  forward<MatSOR>(A, MATOP_SOR);
  forward<MatGetDiagonal>(A, MATOP_GET_DIAGONAL);
  forward<MatNorm>(A, MATOP_NORM);
  forward<MatScale>(A, MATOP_SCALE);
  forward<MatShift>(A, MATOP_SHIFT);
  forward<MatDiagonalScale>(A, MATOP_DIAGONAL_SCALE);
  forward<MatDuplicate>(A, MATOP_DUPLICATE);
  forward<MatCopy>(A, MATOP_COPY);
  forward<MatConvert>(A, MATOP_CONVERT);
  forward<MatTranspose>(A, MATOP_TRANSPOSE);
  forward<MatCreateSubMatrix>(A, MATOP_CREATE_SUBMATRIX);
  forward<MatCreateSubMatrices>(A, MATOP_CREATE_SUBMATRICES);
  forward<MatIncreaseOverlap>(A, MATOP_INCREASE_OVERLAP);
  forward<MatInvertBlockDiagonal>(A, MATOP_INVERT_BLOCK_DIAGONAL);
  forward<MatGetDiagonalBlock, Call::local>(A, MATOP_GET_DIAGONAL_BLOCK);
  forward<MatGetRow, Call::local>(A, MATOP_GET_ROW);
  forward<MatGetValues, Call::local>(A, MATOP_GET_VALUES);
}

// PETSc asks this of a product's result and operands when it has no function for their types.
PetscErrorCode multiply_levels(Mat product) {
  return SG_BOUNDARY([&] {
    Mat operands[3] = {};
    SG_PETSC(MatProductGetMats(product, &operands[0], &operands[1], &operands[2]));
    for (Mat operand : operands) turn_into_aij(operand);
    SG_PETSC(MatProductSetFromOptions(product));
  });
}

}  // namespace

Owned<Mat> make_level_matrix(MPI_Comm comm, LevelSource source) {
  Owned<Mat> A;
  const DistributedPattern &pattern = source.matrix->pattern;
  SG_PETSC(MatCreate(comm, A.out()));
  SG_PETSC(MatSetSizes(A, pattern.rows(), pattern.owned_columns, PETSC_DETERMINE, PETSC_DETERMINE));
  SG_PETSC(MatSetBlockSizes(A, source.row_block_size, source.column_block_size));
  SG_PETSC(PetscObjectChangeTypeName(object(A.get()), level_matrix_type));
  if (source.is_for_cuda_vectors) SG_PETSC(MatSetVecType(A, VECCUDA));
  attached<LevelState>(A.get()).source = std::move(source);
  set_level_operations(A);
  compose(A.get(), "MatProductSetFromOptions_anytype_C", multiply_levels);
  SG_PETSC(MatSetUp(A));
  assemble(A);
  return A;
}

void turn_into_aij(Mat A) {
  if (!is_level_matrix(A)) return;
  const RelaxedCapture relaxed;
  const LevelSource &source = source_of(A);
  const bool is_definite = is_known_to_be_positive_definite(A);
  compose<PetscErrorCode(Mat)>(A, "MatProductSetFromOptions_anytype_C", nullptr);
  SG_PETSC(MatSetType(A, source.is_for_cuda_vectors ? MATAIJCUSPARSE : MATAIJ));
  fill_aij(A, *source.matrix);
  if (is_definite) SG_PETSC(MatSetOption(A, MAT_SPD, PETSC_TRUE));
}

void renew_level_matrix(Mat A) {
  auto *state = find<LevelState>(A);
  if (!state || !is_aij(A)) return increase_state(object(A));
  const AijRows rows = AijRows::of(A);
  together(comm_of(A), [&] {
    if (!state->writer) state->writer.emplace(state->source.ranks->device(), state->source.matrix->pattern, rows);
    state->writer->write(state->source.matrix->values, rows);
  });
}

void suit_levels_to_smoother(KSP ksp) {
  PC pc = pc_of(ksp);
  if (!pc || !is_level_matrix(preconditioning_matrix_of(pc)) || has_type(pc, {PCNONE})) return;
  if (!has_type(pc, {PCJACOBI}) || get(PCJacobiGetType, pc) != PC_JACOBI_DIAGONAL)
    turn_into_aij(preconditioning_matrix_of(pc));
}

const DistributedMatrix *level_on(const Device &device, Mat A) {
  return is_level_matrix(A) && source_of(A).ranks->device().get() == &device ? source_of(A).matrix.get() : nullptr;
}

OperatorPtr read_level_matrix(Reading &reading, Mat A, bool transposed) {
  const LevelSource &source = source_of(A);
  OperatorPtr op = transposed ? source.transpose : source.op;
  if (reading.any_rank(!op || source.ranks != reading.ranks())) {
    turn_into_aij(A);
    return read_assembled(reading, A, transposed);
  }
  reading.note_inexact();  // A comparison with PCApply() would need the entries on the host.
  return op;
}

Cost estimate_level_matrix(Mat A) {
  Cost cost = Cost::sparse_product(entries_of(A));
  cost[Cost::update_seconds] = cost[Cost::recording_seconds] = 0;
  cost[Cost::download_seconds] = 1e-3 + 30e-9 * entries_of(A);
  return cost;
}

void register_level_matrices() {
  for (const MatFactorType kind : {MAT_FACTOR_LU, MAT_FACTOR_ILU, MAT_FACTOR_CHOLESKY, MAT_FACTOR_ICC})
    SG_PETSC(MatSolverTypeRegister(MATSOLVERPETSC, level_matrix_type, kind, factor_level));
}

}  // namespace shellgraph
