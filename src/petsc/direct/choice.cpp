#include "petsc/direct/choice.hpp"

#include <cmath>

#include "comm/together.hpp"
#include "petsc/base/report.hpp"
#include "petsc/direct/blocks.hpp"
#include "petsc/direct/direct_factor.hpp"
#include "petsc/direct/gathering.hpp"
#include "petsc/direct/packages.hpp"
#include "petsc/internals/solver.hpp"
#include "petsc/mat/floor.hpp"
#include "petsc/mat/mat_type.hpp"
#include "petsc/reading/aij.hpp"
#include "petsc/streams/teams.hpp"

namespace shellgraph {
namespace {

// From about this size on, one factorization on the CPU takes as long as starting CUDA and cuDSS.
constexpr double fewest_rows_to_gain = 10'000, fewest_entries_to_gain = 300'000;
// More ranks than this may factor faster than one GPU.
constexpr int most_ranks_to_gain = 128;
// The cores factor their blocks side by side too, and small blocks stay in their caches.
constexpr double fewest_entries_of_a_rank = 50'000, fewest_rows_of_a_block = 1000;

// An upper bound for this rank's rows as AIJ. It is infinite for a type that is not read.
double entries_to_gather(Mat A) {
  if (!A) return 0;
  if (is_aij(A) || is_baij(A) || is_sbaij(A)) return (is_sbaij(A) ? 2 : 1) * entries_of(A);
  if (!has_type(A, {MATNEST})) return INFINITY;
  PetscInt rows = 0, columns = 0;
  Mat **blocks = nullptr;
  SG_PETSC(MatNestGetSubMats(A, &rows, &columns, &blocks));
  double entries = 0;
  for (PetscInt k = 0; k < rows * columns; ++k) {
    Mat block = blocks[k / columns][k % columns];
    if (block && has_type(block, {MATTRANSPOSEVIRTUAL})) block = get(MatTransposeGetMat, block);
    entries += entries_to_gather(block);
  }
  return entries;
}

double global_entries(Mat A) {
  double entries = entries_to_gather(A);
  SG_MPI(MPI_Allreduce(MPI_IN_PLACE, &entries, 1, MPI_DOUBLE, MPI_SUM, comm_of(A)));
  return entries;
}

// The graph of A + Aᵀ needs twice as many indices.
bool fits_one_rank(Mat A, double entries) {
  return row_layout(A)->N == column_layout(A)->N && row_layout(A)->N <= max_local_size && 2 * entries <= max_local_size;
}

std::optional<bool> direct_option(PetscObject owner) {
  if (bool_option(owner, "-ksp_shellgraph") == false) return false;
  const auto own = bool_option(owner, "-shellgraph_direct");
  return own ? own : bool_option(nullptr, "-shellgraph_direct");
}

bool is_direct_solver_asked_for(Mat A, PetscObject owner) {
  return direct_option(owner).value_or(is_adopted(A) || bool_option(owner, "-ksp_shellgraph").value_or(false));
}

// The solvers of a part of the job would all want the GPU at once.
bool may_gain_by_rows(Mat A) {
  return ranks_of(comm_of(A)) == ranks_of(MPI_COMM_WORLD) && row_layout(A)->N >= fewest_rows_to_gain &&
         Options::read().backend != Backend::host;
}

MatrixKind kind_of(Mat factor, Mat A) {
  if (get(MatGetFactorType, factor) == MAT_FACTOR_LU) return MatrixKind::general;
  PetscBool is_known = PETSC_FALSE, is_hermitian = PETSC_FALSE;
  SG_PETSC(MatIsHermitianKnown(A, &is_known, &is_hermitian));
  return is_complex && is_known && is_hermitian ? MatrixKind::hermitian : MatrixKind::symmetric;
}

// Collective. Nothing if the first rank can factor with the backend, as far as can be told without starting CUDA.
std::string obstacle_to(MPI_Comm comm, const Options &options) {
  if (options.backend == Backend::host) return "";
  if (const GpuSurvey &survey = gpu_survey(comm, options, Certainty::without_starting_cuda); !survey.problem.empty())
    return survey.problem;
  std::string obstacle = on_first_rank(comm, Waiting::busy, [] {
    if (const std::string problem = obstacle_to_gpu_factors(); !problem.empty()) throw Unsolvable{problem};
  });
  if (!obstacle.empty()) notice(comm, obstacle + ", so direct solves stay on the CPU; see `shellgraph check`");
  return obstacle;
}

}  // namespace

bool may_stand_in_for(Mat A, PetscObject owner) {
  const std::optional<bool> is_wanted = direct_option(owner);
  const auto *block = find<BlockRole>(owner);
  if (!is_wanted.value_or(block ? block->may_gain : is_direct_solver_asked_for(A, owner))) return false;
  if (row_layout(A)->N == 0 || get(MatGetNullSpace, A) || get(MatGetTransposeNullSpace, A)) return false;
  if (is_wanted || (block && !block->is_copy)) return fits_one_rank(A, global_entries(A));
  if (!block && (!may_gain_by_rows(A) || ranks_of(comm_of(A)) > most_ranks_to_gain)) return false;
  const double entries = global_entries(A);
  return entries >= fewest_entries_to_gain && fits_one_rank(A, entries);
}

// Each rank decides alone. If they differ, the reader leaves all blocks to their packages.
bool may_blocks_gain(PC parent, std::size_t blocks, bool are_copies) {
  Mat P = preconditioning_matrix_of(parent);
  if (!may_gain_by_rows(P) || !is_direct_solver_asked_for(P, object(parent))) return false;
  if (are_copies) return may_have_gpu();  // Their entries are those of the whole, which each block counts itself.
  const double entries = expected_entries_of(P);
  return row_layout(P)->n >= fewest_rows_of_a_block * static_cast<double>(blocks) &&
         entries >= std::max(fewest_entries_of_a_rank, fewest_entries_to_gain / ranks_of(comm_of(P))) && may_have_gpu();
}

std::optional<DirectSettings> choose_to_stand_in(Mat factor, Mat A, const MatFactorInfo &settings, PC owner) {
  // PETSc factors in place by taking over the arrays of a new factor, and only a preconditioner is known not to.
  const std::string_view package = get(MatFactorGetSolverType, factor);
  if (!owner && (package == MATSOLVERPETSC || package == MATSOLVERCUSPARSE)) return std::nullopt;
  // These settings change the factors of a regular matrix.
  if (settings.shifttype == static_cast<PetscReal>(MAT_SHIFT_POSITIVE_DEFINITE) || settings.zeropivot > 1000 * epsilon)
    return std::nullopt;
  PetscObject options_owner = owner ? object(owner) : object(factor);
  if (!may_stand_in_for(A, options_owner)) return std::nullopt;
  const auto *direct = find<DirectFactor>(factor);
  if (on_any_rank(comm_of(A), (direct && direct->needs_package) || has_options_for_package(factor))) {
    note_cause("direct solver",
               "a matrix is left to " + std::string(package) + ": the program uses what only that package has");
    return std::nullopt;
  }
  const Options options = Options::read();
  const bool is_optional = !direct_option(options_owner), is_block = find<BlockRole>(options_owner) != nullptr;
  // Such a block never uses the GPU on its own, so only its team's owner has to look for cuDSS.
  if (!(is_optional && is_block) && !obstacle_to(comm_of(A), options).empty()) return std::nullopt;
  accept_tuning_options(factor);
  return DirectSettings{options, kind_of(factor, A), is_optional, is_block};
}

DirectSettings settings_of_own_type(Mat factor, Mat A, PC owner) {
  require(fits_one_rank(A, global_entries(A)), Error::Kind::unsupported,
          "The solver type shellgraph needs a square matrix with at most 2^30 entries, whose blocks are AIJ, BAIJ or "
          "SBAIJ");
  Options options = Options::read();
  if (!obstacle_to(comm_of(A), options).empty()) options.backend = Backend::host;
  return {options, kind_of(factor, A), false, owner && find<BlockRole>(owner)};
}

}  // namespace shellgraph
