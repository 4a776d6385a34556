#include "petsc/mat/level_matrix.hpp"

#include "operators/algebra/rearranged.hpp"
#include "petsc/base/internal_objects.hpp"
#include "petsc/base/process_state.hpp"
#include "petsc/internals/matrix.hpp"
#include "petsc/internals/matrix_operations.hpp"
#include "petsc/internals/preconditioners.hpp"
#include "petsc/internals/solver.hpp"
#include "petsc/mat/level_scaling.hpp"
#include "petsc/mat/mirror.hpp"
#include "petsc/mat/untouched_vector.hpp"
#include "petsc/mat/whole_rows.hpp"

namespace shellgraph {
namespace {

struct LevelState {
  static constexpr const char *key = "shellgraph level";

  LevelSource source;
  std::optional<BlockWriter> writer;    // For when it has become an AIJ matrix.
  Owned<Mat> own_rows, diagonal_block;  // Sequential copies, for until then.
  std::optional<AijPlaceholder> placeholder;
  std::shared_ptr<Mat> listed;  // Its entry among the live levels.
};

struct LiveLevels {
  std::vector<std::weak_ptr<Mat>> matrices;  // In the order of their creation, which all ranks share.
  PetscErrorCode (*construct_parallel_maij)(Mat) = nullptr;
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

// Calls that one rank may make alone cannot change the type, so they are served from a copy of its rows.
Mat own_rows_of(Mat A) {
  auto &state = attached<LevelState>(A);
  if (state.own_rows) return state.own_rows;
  require(row_layout(A)->n == state.source.matrix->pattern.rows(), Error::Kind::state,
          "This interpolation is on a team's device; first call MatConvert(A, MATAIJ, MAT_INPLACE_MATRIX, &A) on all "
          "ranks");
  const RelaxedCapture relaxed;
  const WithoutOptions internal;
  const PetscInt rows = row_layout(A)->n, columns = column_layout(A)->N;
  Owned<Mat> copy;
  SG_PETSC(MatCreate(PETSC_COMM_SELF, copy.out()));
  SG_PETSC(MatSetSizes(copy, rows, columns, rows, columns));
  SG_PETSC(MatSetBlockSizesFromMats(copy, A, A));
  SG_PETSC(MatSetType(copy, MATSEQAIJ));
  const auto &[pattern, values] = *state.source.matrix;
  const std::vector<Index> starts = pattern.local.starts()->download(), local = pattern.local.columns()->download();
  fill_aij(copy, {starts.data(), local.data()}, values.download(),
           [&](Index column) { return state.source.matrix->pattern.global_column(column, column_layout(A)->rstart); });
  return state.own_rows = std::move(copy);
}

template <auto function>
PetscErrorCode with_own_row(Mat A, PetscInt row, PetscInt *length, const PetscInt **columns,
                            const PetscScalar **values) {
  return SG_BOUNDARY([&] { SG_PETSC(function(own_rows_of(A), row - row_layout(A)->rstart, length, columns, values)); });
}

PetscErrorCode give_level_values(Mat A, PetscInt m, const PetscInt *rows, PetscInt n, const PetscInt *columns,
                                 PetscScalar *values) {
  return SG_BOUNDARY([&] {
    std::vector<PetscInt> own(rows, rows + m);
    for (PetscInt &row : own) {
      require(row < 0 || (row >= row_layout(A)->rstart && row < row_layout(A)->rend), Error::Kind::argument,
              "Only this rank's rows can be read");
      row -= row_layout(A)->rstart;
    }
    SG_PETSC(MatGetValues(own_rows_of(A), m, own.data(), n, columns, values));
  });
}

PetscErrorCode give_diagonal_block(Mat A, Mat *block) {
  return SG_BOUNDARY([&] {
    *block = A;
    if (ranks_of(comm_of(A)) == 1) return turn_into_aij(A);
    Owned<Mat> &kept = attached<LevelState>(A).diagonal_block;
    if (!kept) {
      const WithoutOptions internal;
      Owned<IS> rows, columns;
      SG_PETSC(ISCreateStride(PETSC_COMM_SELF, row_layout(A)->n, 0, 1, rows.out()));
      SG_PETSC(ISCreateStride(PETSC_COMM_SELF, column_layout(A)->n, column_layout(A)->rstart, 1, columns.out()));
      SG_PETSC(MatCreateSubMatrix(own_rows_of(A), rows, columns, MAT_INITIAL_MATRIX, kept.out()));
    }
    *block = kept;
  });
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

// PCMG makes some six work vectors a level, which recorded solves never use, and which in a team are all the owner's.
PetscErrorCode create_level_vectors(Mat A, Vec *right, Vec *left) {
  return SG_BOUNDARY([&] {
    if (right) *right = untouched_vector(column_layout(A)).release();
    if (left) *left = untouched_vector(row_layout(A)).release();
  });
}

void set_level_operations(Mat A) {
  const auto set = [&](MatOperation operation, auto *function) {
    SG_PETSC(MatSetOperation(A, operation, reinterpret_cast<AnyOperation>(function)));
  };
  forward_operations(A, turn_into_aij);
  functions_of(A).view = view_level;
  set(MATOP_CONVERT, as_aij_matrix<MatConvert, MatType, MatReuse, Mat *>);
  if (!source_of(A).is_for_cuda_vectors) set(MATOP_CREATE_VECS, create_level_vectors);
  set(MATOP_GETINFO, give_level_info);
  set(MATOP_GET_ROW, with_own_row<MatGetRow>);
  set(MATOP_RESTORE_ROW, with_own_row<MatRestoreRow>);
  set(MATOP_GET_VALUES, give_level_values);
  set(MATOP_GET_DIAGONAL_BLOCK, give_diagonal_block);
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

// The matrix has no type yet, so a debug PETSc would not give its layouts.
bool could_repeat(Mat maij, Mat A) {
  const PetscInt64 copies = get(MatGetBlockSize, maij);
  PetscInt rows = 0, columns = 0;
  SG_PETSC(MatGetSize(maij, &rows, &columns));
  return comm_of(maij) == comm_of(A) && rows == copies * row_layout(A)->N && columns == copies * column_layout(A)->N;
}

// MatCreateMAIJ() takes any matrix but a sequential AIJ one for MPIAIJ. This constructor is the only code of ours that
// runs before it reads the blocks, and only the sizes tell which matrix it was given.
PetscErrorCode construct_parallel_maij(Mat maij) {
  return SG_BOUNDARY([&] {
    const LiveLevels &levels = process_state<LiveLevels>();
    for (const std::weak_ptr<Mat> &entry : levels.matrices) {
      const std::shared_ptr<Mat> A = entry.lock();
      if (!A || !is_level_matrix(*A) || !could_repeat(maij, *A)) continue;
      require(ranks_of(comm_of(maij)) > 1, Error::Kind::state,
              "This multigrid level is on the device; call MatConvert(A, MATAIJ, MAT_INPLACE_MATRIX, &A) before "
              "MatCreateMAIJ()");
      turn_into_aij(*A);
      attached<LevelState>(*A).placeholder->show_blocks_of(*A);
    }
    SG_PETSC(levels.construct_parallel_maij(maij));
  });
}

// For the functions that go past the table of operations.
void guard_private_data(Mat A) {
  auto &state = attached<LevelState>(A);
  state.placeholder.emplace(A);
  if (ranks_of(comm_of(A)) == 1)
    state.placeholder->set_longest_row(longest_row(state.source.team->device(), state.source.matrix->pattern.local));
  auto &matrices = process_state<LiveLevels>().matrices;
  matrices.erase(std::remove_if(matrices.begin(), matrices.end(), std::mem_fn(&std::weak_ptr<Mat>::expired)),
                 matrices.end());
  matrices.emplace_back(state.listed = std::make_shared<Mat>(A));
}

}  // namespace

Owned<Mat> make_level_matrix(MPI_Comm comm, LevelSource source) {
  const WithoutOptions internal;
  Owned<Mat> A;
  const DistributedPattern &pattern = source.matrix->pattern;
  SG_PETSC(MatCreate(comm, A.out()));
  SG_PETSC(MatSetSizes(A, source.rows, pattern.owned_columns, PETSC_DETERMINE, PETSC_DETERMINE));
  SG_PETSC(MatSetBlockSizes(A, source.row_block_size, source.column_block_size));
  SG_PETSC(PetscObjectChangeTypeName(object(A.get()), level_matrix_type));
  if (source.is_for_cuda_vectors) SG_PETSC(MatSetVecType(A, VECCUDA));
  attached<LevelState>(A.get()).source = std::move(source);
  set_level_operations(A);
  compose(A.get(), "MatProductSetFromOptions_anytype_C", multiply_levels);
  SG_PETSC(MatSetUp(A));
  assemble(A);
  guard_private_data(A);
  return A;
}

void turn_into_aij(Mat A) {
  if (!is_level_matrix(A)) return;
  const RelaxedCapture relaxed;
  const WithoutOptions internal;
  const LevelSource &source = source_of(A);
  const bool is_definite = is_known_to_be_positive_definite(A);
  compose<PetscErrorCode(Mat)>(A, "MatProductSetFromOptions_anytype_C", nullptr);
  SG_PETSC(MatSetType(A, source.is_for_cuda_vectors ? MATAIJCUSPARSE : MATAIJ));
  fill_aij(source.team, A, *source.matrix);
  if (is_definite) SG_PETSC(MatSetOption(A, MAT_SPD, PETSC_TRUE));
}

void renew_level_matrix(Mat A) {
  auto *state = find<LevelState>(A);
  if (state) {
    state->own_rows = {};
    state->diagonal_block = {};
  }
  if (!state || !is_aij(A)) return increase_state(object(A));
  const AijRows rows = AijRows::of(A);
  const TeamPtr &team = state->source.team;
  team->together([&] {
    if (team->any_sharer(!state->writer)) state->writer.emplace(team, state->source.matrix->pattern, rows);
    state->writer->write(state->source.matrix->values, rows);
  });
}

void renew_level_in_graph(const Reading &reading, Mat A, Mat finest) {
  if (!is_in_gpu_memory(A)) return reading.updates->note_level(A, finest);
  const std::shared_ptr<const DistributedMatrix> &origin = source_of(A).matrix;
  const Update write = record_writing(reading.device(), origin->pattern.local, origin->values.data(), A);
  write();
  reading.updates->add(write, {A});
}

void suit_levels_to_smoother(KSP ksp) {
  PC pc = pc_of(ksp);
  if (!pc || !is_level_matrix(preconditioning_matrix_of(pc)) || has_type(pc, {PCNONE, level_scaling_type})) return;
  if (!is_jacobi_for_device(pc)) turn_into_aij(preconditioning_matrix_of(pc));
}

const DistributedMatrix *origin_of_level(const Device &device, Mat A) {
  const auto *state = find<LevelState>(A);
  return state && state->source.team->device().get() == &device ? state->source.matrix.get() : nullptr;
}

const DistributedMatrix *level_on(const Device &device, Mat A) {
  return is_level_matrix(A) ? origin_of_level(device, A) : nullptr;
}

OperatorPtr read_level_matrix(Reading &reading, Mat A, bool transposed) {
  const LevelSource &source = source_of(A);
  OperatorPtr op = transposed ? source.transpose : source.op;
  if (reading.any_rank(!op || source.team != reading.team())) {
    turn_into_aij(A);
    return read_assembled(reading, A, transposed);
  }
  reading.note_inexact();  // A comparison with PCApply() would need the entries on the host.
  return op;
}

void register_level_matrices() {
  for (const MatFactorType kind : {MAT_FACTOR_LU, MAT_FACTOR_ILU, MAT_FACTOR_CHOLESKY, MAT_FACTOR_ICC})
    SG_PETSC(MatSolverTypeRegister(MATSOLVERPETSC, level_matrix_type, kind, factor_level));
  SG_PETSC(PetscFunctionListFind(MatList, MATMPIMAIJ, &process_state<LiveLevels>().construct_parallel_maij));
  SG_PETSC(MatRegister(MATMPIMAIJ, construct_parallel_maij));
}

}  // namespace shellgraph
