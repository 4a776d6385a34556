#include "petsc/pc/coarse_solve.hpp"

#include "petsc/base/internal_objects.hpp"
#include "petsc/base/report.hpp"
#include "petsc/base/vectors.hpp"
#include "petsc/internals/solver.hpp"
#include "petsc/pc/dense_inverses.hpp"
#include "petsc/reading/bypass.hpp"
#include "petsc/reading/conversion.hpp"
#include "petsc/reading/pc_setup.hpp"
#include "petsc/setup/direct_inverse.hpp"
#include "petsc/setup/factorization.hpp"
#include "preconditioners/dense_inverse.hpp"
#include "preconditioners/triangular/inverse_of_factors.hpp"

namespace shellgraph {
namespace {

using Vector = DenseInverse::Vector;

// Solves with whole vectors, of which every rank has a copy.
class WholeSolve {
 public:
  WholeSolve(KSP ksp, Mat matrix, bool transposed) : ksp_(ksp), transposed_(transposed), layout_(row_layout(matrix)) {
    SG_PETSC(MatCreateVecs(matrix, x_.out(), b_.out()));
    for (int rank = 0; rank < layout_->size; ++rank) {
      starts_.push_back(static_cast<int>(layout_->range[rank]) * reals_per_scalar);
      counts_.push_back(static_cast<int>(layout_->range[rank + 1] - layout_->range[rank]) * reals_per_scalar);
    }
  }

  Vector operator()(const Vector &v) const {
    set_values(b_, Vector(v.begin() + layout_->rstart, v.begin() + layout_->rend));
    SG_PETSC(VecZeroEntries(x_));  // The solver may be set to take a guess.
    const UncountedSolves probing;
    SG_PETSC((transposed_ ? KSPSolveTranspose : KSPSolve)(ksp_, b_, x_));
    return gathered(x_);
  }

  // The vectors that a consistent right-hand side is orthogonal to, as far as the application has said. With only a
  // null space, that is a guess.
  std::vector<Vector> left_null_space() const {
    Mat A = matrix_of(pc_of(ksp_));
    MatNullSpace space = transposed_ ? nullptr : get(MatGetTransposeNullSpace, A);
    if (!space) space = get(MatGetNullSpace, A);
    PetscBool has_constants = PETSC_FALSE;
    PetscInt count = 0;
    const Vec *vectors = nullptr;
    if (space) SG_PETSC(MatNullSpaceGetVecs(space, &has_constants, &count, &vectors));
    std::vector<Vector> whole(has_constants ? 1 : 0, Vector(layout_->N, 1));
    for (PetscInt k = 0; k < count; ++k) whole.push_back(gathered(vectors[k]));
    return whole;
  }

 private:
  Vector gathered(Vec v) const {
    const Vector mine = values_of(v);
    Vector whole(layout_->N);
    SG_MPI(MPI_Allgatherv(mine.data(), static_cast<int>(mine.size()) * reals_per_scalar, mpi_real(), whole.data(),
                          counts_.data(), starts_.data(), mpi_real(), layout_->comm));
    return whole;
  }

  KSP ksp_;
  bool transposed_;
  PetscLayout layout_;
  Owned<Vec> b_, x_;
  std::vector<int> starts_, counts_;
};

std::vector<DenseInverse::Entry> entries_in(Mat matrix, bool transposed) {
  const Owned<Mat> aij = as_aij(matrix);
  std::vector<DenseInverse::Entry> entries;
  for (PetscInt row = row_layout(aij)->rstart; row < row_layout(aij)->rend; ++row) {
    PetscInt length = 0;
    const PetscInt *columns = nullptr;
    const PetscScalar *values = nullptr;
    SG_PETSC(MatGetRow(aij, row, &length, &columns, &values));
    for (PetscInt k = 0; k < length; ++k)
      entries.push_back({static_cast<Index>(row), static_cast<Index>(columns[k]), scalar_of(values[k])});
    SG_PETSC(MatRestoreRow(aij, row, &length, &columns, &values));
  }
  for (DenseInverse::Entry &entry : entries) {
    if (transposed) std::swap(entry.row, entry.column);
  }
  return entries;
}

bool is_preonly(KSP ksp) { return has_type(ksp, {KSPPREONLY, KSPNONE}); }

// This rank's view of a solver.
struct Survey {
  explicit Survey(KSP ksp) { look_into(ksp); }

  Hash stamp;  // Changes with each set-up. For a solver that only applies factors, nothing else can change it.
  bool only_applies_factors = false;
  bool is_in_place = false;
  PC factored = nullptr;  // The LU or Cholesky preconditioner, if the solver is nothing but that.

 private:
  void look_into(KSP ksp) {
    PC pc = pc_of(ksp);
    watch_set_ups(pc);
    stamp.add(id_of(pc)).add(setup_count(pc)).add(needs_set_up(pc));
    stamp.add(id_of(get(MatGetNullSpace, matrix_of(pc)))).add(id_of(get(MatGetTransposeNullSpace, matrix_of(pc))));
    is_in_place |= get(MatGetFactorType, preconditioning_matrix_of(pc)) != MAT_FACTOR_NONE;
    is_in_place |= has_type(pc, {PCLU, PCCHOLESKY, PCILU}) && get(PCFactorGetUseInPlace, pc);
    if (!is_preonly(ksp) || has_steps_around_method(ksp) || is_observed(ksp)) return;
    only_applies_factors = has_type(pc, {PCLU, PCCHOLESKY, PCSVD});
    removes_null_space_ |= has_null_space(ksp);
    if (has_type(pc, {PCLU, PCCHOLESKY}) && !removes_null_space_) factored = pc;
    if (!has_been_set_up(pc)) return;
    if (has_type(pc, {PCREDUNDANT})) return look_into(get(PCRedundantGetKSP, pc));
    if (!has_type(pc, {PCBJACOBI})) return;
    PetscInt count = 0;
    KSP *blocks = nullptr;
    SG_PETSC(PCBJacobiGetSubKSP(pc, &count, nullptr, &blocks));
    if (count == 1) look_into(blocks[0]);
  }

  bool removes_null_space_ = false;
};

// Null unless the solver only applies factors that are up to date.
PC current_factors_of(KSP ksp) {
  // Multigrid and PCREDUNDANT leave these to the first solve.
  SG_PETSC(KSPSetUpOnBlocks(ksp));
  if (has_type(pc_of(ksp), {PCREDUNDANT})) SG_PETSC(KSPSetUp(get(PCRedundantGetKSP, pc_of(ksp))));
  PC pc = Survey(ksp).factored;
  return pc && !needs_set_up(pc) && get(PCGetFailedReason, pc) == PC_NOERROR ? pc : nullptr;
}

// Finds the inverse on the device, which is much faster than one of PETSc's solves for each column.
class InverseFromFactors {
 public:
  // Collective. The whole inverse, by columns. Empty unless all ranks' factors can be read.
  Vector find(Reading &reading, KSP ksp, bool transposed) {
    PetscLayout layout = row_layout(preconditioning_matrix_of(pc_of(ksp)));
    PC pc = current_factors_of(ksp);
    const PetscInt size = pc ? row_layout(preconditioning_matrix_of(pc))->n : 0;
    Vector block;
    bool is_read = false;
    reading.together([&] {
      is_read = pc && readable_factor_of(pc) &&
                reading
                    .refusal_of([&] {
                      if (size > 0) block = own_block(reading, pc, transposed);
                    })
                    .empty();
    });
    if (reading.any_rank(!is_read)) return {};
    if (!reading.any_rank(size != layout->N)) return block;
    Vector whole(static_cast<std::size_t>(layout->N) * layout->N);
    for (PetscInt i = 0; i < size; ++i)
      std::copy_n(block.begin() + i * size, size, whole.begin() + (layout->rstart + i) * layout->N + layout->rstart);
    SG_MPI(MPI_Allreduce(MPI_IN_PLACE, whole.data(), static_cast<int>(whole.size()) * reals_per_scalar, mpi_real(),
                         MPI_SUM, layout->comm));
    return whole;
  }

 private:
  Vector own_block(const Reading &reading, PC pc, bool transposed) {
    const Factorization &factors = Factorization::of(reading, pc);
    const std::uint64_t structure = Hash().add(factors.structure()).add(reading.device()).value();
    if (!inverse_ || structure != structure_) {
      inverse_.reset();
      inverse_.emplace(reading.device(), factors.pattern().on(reading.device()).triangles(transposed));
      structure_ = structure;
    }
    Buffer<Scalar> room;
    return inverse_->entries(factors.values(room));
  }

  std::optional<InverseOfFactors> inverse_;
  std::uint64_t structure_ = 0;
};

class Inverse {
 public:
  // Null if the inverse would not do what the solver does. A solver that is not made of factors can change without a
  // set-up, as SOR does with its settings, so it is tried on a vector each time.
  InnerSolvePtr read(Reading &reading, KSP ksp, bool transposed, bool is_made_of_factors) {
    Mat matrix = preconditioning_matrix_of(pc_of(ksp));
    PetscLayout layout = row_layout(matrix);
    make_room_for_dense_rows(reading, layout, rows_);
    if (rows_.is_new || (reading.updates && direct_)) stamp_.reset();
    Vector sample;
    if (reading.any_rank(!is_made_of_factors)) sample = WholeSolve(ksp, matrix, transposed)(trial_vector(layout));
    const bool has_new_sample = sample.size() != sample_.size() || !agree(sample, sample_, 100 * epsilon);
    if (reading.any_rank(has_new_sample || stamp_ != stamp_of(reading, ksp)))
      update(reading, ksp, transposed, std::move(sample));
    if (is_usable_ && (differs_by_design_ || !is_made_of_factors)) share_solve_in_comparisons(reading, ksp, rows_.kept);
    return is_usable_ ? kept_or_made<SingleApplication>(reading, ksp, transposed ? 3 : 2, rows_.kept) : nullptr;
  }

 private:
  static std::uint64_t stamp_of(const Reading &reading, KSP ksp) {
    return Survey(ksp).stamp.add(reading.has_null_space).value();
  }

  // The same on all ranks.
  static Vector trial_vector(PetscLayout layout) {
    Vector v(layout->N);
    for (std::size_t i = 0; i < v.size(); ++i) v[i] = std::sin(static_cast<Real>(i * i + 1));
    return v;
  }

  static bool agree(const Vector &a, const Vector &b, Real tolerance) {
    return std::islessequal(relative_difference(MPI_COMM_SELF, a, b), tolerance);
  }

  // This serves the usual case: a regular matrix, all of which is on each owner that has any rows.
  bool invert_directly(Reading &reading, KSP ksp, bool transposed) {
    PetscLayout layout = row_layout(preconditioning_matrix_of(pc_of(ksp)));
    PC pc = current_factors_of(ksp);
    const StackedNumbering numbering(*reading.team(), layout);
    if (!numbering.is_petscs()) return false;
    bool is_done = pc && reading.size_of(layout) == 0;
    reading.together([&] {
      if (!pc || is_done || row_layout(preconditioning_matrix_of(pc))->n != layout->N) return;
      if (!direct_ || !direct_->serves(reading.device(), pc, layout->N))
        direct_ = std::make_shared<DirectInverse>(reading.device(), pc, local_index(layout->N));
      if (!direct_->follow()) return direct_.reset();
      const bool is_renewed = offer_set_up(reading, pc, direct_) && layout->size == 1;
      const Update copy = direct_->record_copy(rows_.kept, numbering, transposed);
      copy();
      if (is_renewed) {
        reading.updates->add(copy, {});
        reading.updates->note_renewed(pc_of(ksp));
      }
      is_done = true;
    });
    return !reading.any_rank(!is_done);
  }

  void update(Reading &reading, KSP ksp, bool transposed, Vector sample) {
    const Phase phase(Phase::update, object(ksp));
    stamp_.reset();
    differs_by_design_ = false;
    is_usable_ = true;
    if (!sample.empty() || !invert_directly(reading, ksp, transposed)) invert_solver(reading, ksp, transposed, sample);
    sample_ = std::move(sample);
    stamp_ = stamp_of(reading, ksp);
  }

  void invert_solver(Reading &reading, KSP ksp, bool transposed, const Vector &sample) {
    Mat matrix = preconditioning_matrix_of(pc_of(ksp));
    PetscLayout layout = row_layout(matrix);
    const WholeSolve solve(ksp, matrix, transposed);
    auto entries = entries_in(matrix, transposed);  // This comes first, since the solver may factor in place.
    const std::vector<Vector> left_null = solve.left_null_space();
    const DenseInverse::Solve split_solve = with_null_space_apart(std::cref(solve), left_null);
    DenseInverse inverse(reading.comm(), local_index(layout->N), std::move(entries), split_solve,
                         from_factors_.find(reading, ksp, transposed));
    // LU of a singular matrix leaves a tiny pivot, so a null-space term of size 1 / pivot dominates the inverse. It is
    // removed only if a MatNullSpace is set.
    const bool is_pseudo_inverse = inverse.is_numerically_singular() && reading.has_null_space;
    is_usable_ = is_pseudo_inverse || !inverse.is_numerically_singular();
    // A solver that is not made of factors may not even be linear.
    if (!sample.empty()) is_usable_ &= agree(inverse.times(trial_vector(layout)), sample, 10 * std::sqrt(epsilon));
    const Vector trial = trial_vector(layout);
    differs_by_design_ = is_pseudo_inverse ||
                         (!left_null.empty() && agree(inverse.times(trial), split_solve(trial), std::sqrt(epsilon)));
    if (is_pseudo_inverse) inverse.remove_null_spaces();
    const StackedNumbering numbering(*reading.team(), layout);
    const auto entry = [&](Index i, Index j) { return inverse.entry(numbering.to_petsc(i), numbering.to_petsc(j)); };
    reading.together([&] {
      upload_dense_rows(local_index(layout->N), local_index(numbering.first()), local_index(numbering.end()), entry,
                        *rows_.kept);
    });
  }

  std::shared_ptr<DirectInverse> direct_;
  InverseFromFactors from_factors_;
  ReusableMemo<SparseOperator> rows_;
  std::optional<std::uint64_t> stamp_;
  Vector sample_;
  bool is_usable_ = false;
  bool differs_by_design_ = false;  // From PETSc's solve, for a right-hand side that is not consistent.
};

bool is_small_and_fixed(KSP ksp) {
  Mat matrix = preconditioning_matrix_of(pc_of(ksp));
  return is_preonly(ksp) && row_layout(matrix)->N <= largest_dense_size && can_convert_to_aij(matrix);
}

InnerSolvePtr read_or_refuse(Reading &reading, KSP ksp, InnerUse use) {
  set_up_solver(reading, ksp);
  const bool is_silent = expect_bare_method(reading, ksp) == ObserverNeeds::nothing;
  if (!is_silent || !is_small_and_fixed(ksp)) return read_inner_solve_or_refuse(reading, ksp, use);
  const Survey survey(ksp);
  reading.refuse_if(survey.is_in_place, ksp, "a matrix that is factored in place is not recorded");
  const bool is_made_of_factors =
      reading.agree_on(reading.kept<Agreement>(ksp), survey.only_applies_factors ? "" : "no").empty();
  InnerSolvePtr solve;
  Cause cause;
  if (!is_made_of_factors) {
    const std::size_t earlier_host_steps = reading.host_steps().size();
    cause = reading.refusal_of([&] {
      solve = read_inner_solve_or_refuse(reading, ksp, use);
      if (reading.host_steps().size() > earlier_host_steps) throw NotRecordable{reading.host_steps().back()};
    });
    if (cause.empty()) return solve;
  }
  {
    const Scoped<Outline *> hidden(reading.outline, nullptr);  // The inverse stands for all that is below.
    solve = reading.kept<Inverse>(ksp, use.transposed).read(reading, ksp, use.transposed, is_made_of_factors);
  }
  if (!solve && is_made_of_factors) return read_inner_solve_or_refuse(reading, ksp, use);
  if (!solve) throw NotRecordable{cause};
  if (reading.updates) reading.updates->keep_unless_renewed(pc_of(ksp));
  const Outline::Branch solver(reading.outline, ksp), preconditioner(reading.outline, pc_of(ksp));
  reading.note_inner_solver({Owned<KSP>::share(ksp), Owned<PC>::share(use.parent), nullptr, 1, 0});
  return solve;
}

}  // namespace

InnerSolvePtr read_coarse_solve(Reading &reading, KSP ksp, InnerUse use) {
  InnerSolvePtr solve;
  const Cause cause = reading.refusal_of([&] { solve = read_or_refuse(reading, ksp, use); });
  return cause.empty() ? solve : make_host_solve(reading, ksp, use, cause);
}

}  // namespace shellgraph
