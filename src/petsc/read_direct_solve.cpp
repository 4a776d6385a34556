// A small direct solve, recorded as the product with its explicit inverse: one kernel, on any number of ranks.
#include <petsc/private/kspimpl.h>
#include <petsc/private/matimpl.h>
#include <petsc/private/pcimpl.h>

#include <numeric>

#include "operators/sparse.hpp"
#include "petsc/conversion.hpp"
#include "petsc/mirror.hpp"
#include "petsc/pc_setup.hpp"
#include "petsc/reading.hpp"
#include "petsc/report.hpp"
#include "petsc/vectors.hpp"

namespace shellgraph {
namespace {

constexpr PetscInt largest_size = 2000;
constexpr std::size_t largest_nullity = 12;
// Epsilon times the condition number, past which a matrix counts as singular. Single precision has few digits to spare.
constexpr Real largest_rounding = sizeof(Real) == sizeof(float) ? Real(5e-4) : Real(1e-6);

using Vector = std::vector<Scalar>;

void remove_components(const std::vector<Vector> &orthonormal, Vector &v) {
  for (const Vector &direction : orthonormal) {
    Scalar component = 0;
    for (std::size_t i = 0; i < v.size(); ++i) component += conjugate(direction[i]) * v[i];
    for (std::size_t i = 0; i < v.size(); ++i) v[i] -= component * direction[i];
  }
}

void extend(std::vector<Vector> &orthonormal, Vector v) {
  remove_components(orthonormal, v);
  const Real norm =
      std::sqrt(std::accumulate(v.begin(), v.end(), Real(0), [](Real sum, Scalar a) { return sum + square(a); }));
  for (Scalar &entry : v) entry /= norm;
  orthonormal.push_back(std::move(v));
}

// Solves with whole vectors, of which every rank has a copy.
class WholeSolve {
 public:
  WholeSolve(KSP ksp, Mat matrix) : ksp_(ksp), layout_(matrix->rmap) {
    SG_PETSC(MatCreateVecs(matrix, x_.out(), b_.out()));
    for (int rank = 0; rank < layout_->size; ++rank) {
      starts_.push_back(static_cast<int>(layout_->range[rank]) * reals_per_scalar);
      counts_.push_back(static_cast<int>(layout_->range[rank + 1] - layout_->range[rank]) * reals_per_scalar);
    }
  }

  Vector operator()(Vector v) const {
    set_values(b_, Vector(v.begin() + layout_->rstart, v.begin() + layout_->rend));
    SG_PETSC(VecZeroEntries(x_));  // The solver may be set to take a guess.
    SG_PETSC(KSPSolve(ksp_, b_, x_));
    const Vector mine = values_of(x_);
    SG_MPI(MPI_Allgatherv(mine.data(), static_cast<int>(mine.size()) * reals_per_scalar, mpi_real(), v.data(),
                          counts_.data(), starts_.data(), mpi_real(), layout_->comm));
    return v;
  }

 private:
  KSP ksp_;
  PetscLayout layout_;
  Owned<Vec> b_, x_;
  std::vector<int> starts_, counts_;
};

// The largest term A(i, k) inverse(k, i) of the diagonal of A times its inverse, which sums to one. It estimates the
// condition number, and does not change when rows or columns are scaled, as by a penalty.
struct LargestTerm {
  LargestTerm(Mat aij, const std::vector<Vector> &inverse) {
    for (PetscInt i = aij->rmap->rstart; i < aij->rmap->rend; ++i) {
      PetscInt length = 0;
      const PetscInt *columns = nullptr;
      const PetscScalar *values = nullptr;
      SG_PETSC(MatGetRow(aij, i, &length, &columns, &values));
      for (PetscInt k = 0; k < length; ++k) {
        const Scalar entry = inverse[i][columns[k]];
        const double term = is_finite(entry) ? magnitude(scalar_of(values[k])) * double{magnitude(entry)} : 0;
        if (std::isgreater(term, largest.size)) largest = {term, static_cast<int>(i * aij->rmap->N + columns[k])};
      }
      SG_PETSC(MatRestoreRow(aij, i, &length, &columns, &values));
    }
    SG_MPI(MPI_Allreduce(MPI_IN_PLACE, &largest, 1, MPI_DOUBLE_INT, MPI_MAXLOC, comm_of(aij)));
  }

  struct {
    double size = 0;
    int place = 0;  // In the inverse, counted by columns.
  } largest;
};

// By columns. The factors of a singular matrix have a pivot that is only rounding error. It puts a huge matrix of
// rank one into the inverse, which drowns the rest, so its two directions are left out: the pseudo-inverse.
std::vector<Vector> invert(KSP ksp, Mat matrix, bool &is_singular) {
  const Owned<Mat> aij = as_aij(matrix);
  const WholeSolve solve(ksp, matrix);
  const auto size = static_cast<std::size_t>(matrix->rmap->N);
  std::vector<Vector> columns(size);
  std::vector<Vector> left_null;
  std::vector<Vector> right_null;
  for (;;) {
    for (std::size_t j = 0; j < size; ++j) {
      Vector unit(size);
      unit[j] = 1;
      remove_components(left_null, unit);
      remove_components(right_null, columns[j] = solve(unit));
    }
    is_singular = !left_null.empty();
    const auto largest = LargestTerm(aij, columns).largest;
    if (largest.size * epsilon <= largest_rounding || left_null.size() == largest_nullity) return columns;
    Vector row(size);
    for (std::size_t j = 0; j < size; ++j) row[j] = conjugate(columns[j][largest.place % size]);
    extend(left_null, row);
    extend(right_null, columns[largest.place / size]);
  }
}

std::shared_ptr<SparseOperator> dense_rows(const CommunicatorPtr &ranks, PetscLayout layout) {
  const auto rows = static_cast<Index>(layout->n);
  const Index ghosts = rows > 0 ? static_cast<Index>(layout->N) - rows : 0;
  std::vector<Index> starts[2];
  std::vector<Index> columns[2];
  for (int block = 0; block < 2; ++block) {
    const Index width = block == 0 ? rows : ghosts;
    for (Index row = 0; row <= rows; ++row) starts[block].push_back(row * width);
    for (Index at = 0; at < rows * width; ++at) columns[block].push_back(at % width);
  }
  SparsePattern pattern{rows, rows, {starts[0].data(), columns[0].data()}, {starts[1].data(), columns[1].data()}, {}};
  for (Index k = 0; k < ghosts; ++k) pattern.ghost_columns.push_back(k < layout->rstart ? k : k + rows);
  return std::make_shared<SparseOperator>(ranks, pattern);
}

// Says whether the solver only applies factors, so that the stamp tells of every change.
bool stamp_solver(KSP ksp, Hash &stamp) {
  PC pc = ksp->pc;
  SG_PETSC(KSPSetUp(ksp));
  SG_PETSC(PCSetUp(pc));
  stamp.add(object(pc)->id).add(setup_count(pc));
  for (MatNullSpace space : {pc->mat->nullsp, pc->mat->transnullsp}) stamp.add(space ? object(space)->id : 0);
  if (!has_type(ksp, {KSPPREONLY, KSPNONE})) return false;
  if (has_type(pc, {PCREDUNDANT})) {
    KSP whole = nullptr;
    SG_PETSC(PCRedundantGetKSP(pc, &whole));
    return stamp_solver(whole, stamp);
  }
  if (!has_type(pc, {PCBJACOBI})) return has_type(pc, {PCLU, PCCHOLESKY, PCSVD});
  PetscInt count = 0;
  KSP *blocks = nullptr;
  SG_PETSC(PCBJacobiGetSubKSP(pc, &count, nullptr, &blocks));
  if (count != 1) return false;
  SG_PETSC(KSPSetReusePreconditioner(blocks[0], pc->reusepreconditioner));
  return stamp_solver(blocks[0], stamp);
}

// What a solver does, as far as it takes to notice a change. SOR and its like use the values and settings of the
// moment, which leave no trace in any state, so they are tried on one vector.
struct Behaviour {
  static Behaviour of(const Reading &reading, KSP ksp, Mat matrix) {
    Hash stamp;
    if (!on_any_rank(reading.comm(), !stamp_solver(ksp, stamp))) return {stamp.value(), {}};
    return {stamp.value(), WholeSolve(ksp, matrix)(random_values(static_cast<Index>(matrix->rmap->N), 0))};
  }

  bool differs_from(const Reading &reading, const Behaviour &other) const {
    if (on_any_rank(reading.comm(), stamp != other.stamp || sample.size() != other.sample.size())) return true;
    return !sample.empty() &&
           !std::islessequal(relative_difference(reading.comm(), sample, other.sample), 100 * epsilon);
  }

  std::uint64_t stamp = 0;
  Vector sample;
};

struct Inverse {
  static constexpr const char *key = "shellgraph inverse";

  void update(const Reading &reading, KSP ksp, Mat matrix, Behaviour current) {
    const Phase phase(Phase::update, object(ksp));
    PetscLayout layout = matrix->rmap;
    behaviour = {};
    bool is_singular = false;
    const std::vector<Vector> columns = invert(ksp, matrix, is_singular);
    // A solver that is not made of factors may not even be linear.
    doubts += is_singular || !current.sample.empty() ? 1 : 0;
    Vector owned;
    Vector ghost;
    for (PetscInt i = layout->rstart; i < layout->rend; ++i) {
      for (PetscInt j = 0; j < layout->N; ++j)
        (j >= layout->rstart && j < layout->rend ? owned : ghost).push_back(columns[j][i]);
    }
    together(reading.comm(), [&] { memo.kept->upload_values(owned.data(), ghost.data()); });
    behaviour = std::move(current);
  }

  Memo<SparseOperator> memo;
  Behaviour behaviour;
  std::uint64_t doubts = 0;
};

}  // namespace

OperatorPtr record_direct_solve(Reading &reading, KSP ksp) {
  Mat matrix = nullptr;
  SG_PETSC(KSPGetOperators(ksp, nullptr, &matrix));
  PetscLayout layout = matrix->rmap;
  if (!has_type(ksp, {KSPPREONLY, KSPNONE}) || !can_mirror(matrix)) {
    throw NotRecordable{describe(ksp) + ": only preonly on an assembled matrix is recorded as the coarse solve"};
  }
  Mat own_rows = matrix;
  if (matrix->factortype == MAT_FACTOR_NONE && matrix->ops->getdiagonalblock)
    SG_PETSC(MatGetDiagonalBlock(matrix, &own_rows));
  if (on_any_rank(reading.comm(), own_rows->factortype != MAT_FACTOR_NONE))
    throw NotRecordable{describe(ksp) + ": a matrix that is factored in place is not recorded"};
  if (layout->N > largest_size) {
    throw NotRecordable{describe(ksp) + ": the coarse problem has more than " + std::to_string(largest_size) +
                        " unknowns; use more levels"};
  }
  auto &inverse = attached<Inverse>(ksp);
  inverse.memo.get_together(reading, Hash().add(layout->N).add(layout->n).value(), [&] {
    inverse.behaviour = {};
    return dense_rows(reading.ranks, layout);
  });
  Behaviour current = Behaviour::of(reading, ksp, matrix);
  if (current.differs_from(reading, inverse.behaviour)) inverse.update(reading, ksp, matrix, std::move(current));
  reading.premises.add(inverse.doubts);
  return inverse.memo.kept;
}

}  // namespace shellgraph
