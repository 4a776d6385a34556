// A small direct solve, recorded as the product with its explicit inverse: one kernel, on any number of ranks.
#include <petsc/private/kspimpl.h>
#include <petsc/private/matimpl.h>

#include <numeric>

#include "operators/sparse.hpp"
#include "petsc/aij.hpp"
#include "petsc/reading.hpp"
#include "petsc/report.hpp"
#include "petsc/vectors.hpp"
#include "runtime/hash.hpp"

namespace shellgraph {
namespace {

constexpr PetscInt largest_size = 2000;
constexpr std::size_t largest_nullity = 12;
// Epsilon times the condition number, past which a matrix counts as singular. Single precision has few digits to spare.
constexpr Real largest_rounding = sizeof(Real) == sizeof(float) ? Real(2e-3) : Real(1e-5);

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

// By columns. The factors of a singular matrix have a pivot that is only rounding error. It puts a huge matrix of
// rank one into the inverse, which drowns the rest, so its two directions are left out: the pseudo-inverse.
std::vector<Vector> invert(KSP ksp, Mat matrix, bool &is_singular) {
  PetscReal matrix_norm = 0;
  SG_PETSC(MatNorm(matrix, NORM_FROBENIUS, &matrix_norm));
  const WholeSolve solve(ksp, matrix);
  const auto size = static_cast<std::size_t>(matrix->rmap->N);
  std::vector<Vector> columns(size);
  std::vector<Vector> left_null;
  std::vector<Vector> right_null;
  for (;;) {
    Real largest = 0;
    std::size_t largest_row = 0;
    std::size_t largest_column = 0;
    for (std::size_t j = 0; j < size; ++j) {
      Vector unit(size);
      unit[j] = 1;
      remove_components(left_null, unit);
      remove_components(right_null, columns[j] = solve(unit));
      for (std::size_t i = 0; i < size; ++i) {
        if (!(magnitude(columns[j][i]) > largest)) continue;
        largest = magnitude(columns[j][i]);
        largest_row = i;
        largest_column = j;
      }
    }
    is_singular = !left_null.empty();
    const bool drowns = std::isfinite(largest) && largest * matrix_norm * epsilon > largest_rounding;
    if (!drowns || left_null.size() == largest_nullity) return columns;
    Vector row(size);
    for (std::size_t j = 0; j < size; ++j) row[j] = conjugate(columns[j][largest_row]);
    extend(left_null, row);
    extend(right_null, columns[largest_column]);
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

struct Inverse {
  static constexpr const char *key = "shellgraph inverse";

  Memo<SparseOperator> memo;
  std::uint64_t stamp = 0;
};

}  // namespace

OperatorPtr record_direct_solve(Reading &reading, KSP ksp) {
  Mat matrix = nullptr;
  SG_PETSC(KSPGetOperators(ksp, nullptr, &matrix));
  PetscLayout layout = matrix->rmap;
  if (!has_type(ksp, {KSPPREONLY, KSPNONE}) || !matrix->ops->norm) {
    throw NotRecordable{describe(ksp) + ": only preonly on an assembled matrix is recorded as the coarse solve"};
  }
  if (layout->N > largest_size) {
    throw NotRecordable{describe(ksp) + ": the coarse problem has more than " + std::to_string(largest_size) +
                        " unknowns; use more levels"};
  }
  auto &inverse = attached<Inverse>(ksp);
  inverse.memo.get_together(reading, Hash().add(layout->N).add(layout->n).value(), [&] {
    inverse.stamp = 0;
    return dense_rows(reading.ranks, layout);
  });
  // Unlike factors, SOR and its like use the values of the moment, whose changes may leave the state alone.
  const bool uses_matrix = is_aij(matrix) && !has_type(ksp->pc, {PCLU, PCCHOLESKY, PCSVD, PCREDUNDANT, PCBJACOBI});
  const std::uint64_t values = uses_matrix ? AijRows::of(matrix).values_hash() : 0;
  const auto stamp = Hash().add(object(ksp->pc)->id).add(setup_count(ksp->pc)).add(values).value();
  if (on_any_rank(reading.comm(), stamp != inverse.stamp)) {
    const Phase phase(Phase::update, object(ksp));
    bool is_singular = false;
    const std::vector<Vector> columns = invert(ksp, matrix, is_singular);
    reading.wants_verification |= is_singular;
    Vector owned;
    Vector ghost;
    for (PetscInt i = layout->rstart; i < layout->rend; ++i) {
      for (PetscInt j = 0; j < layout->N; ++j)
        (j >= layout->rstart && j < layout->rend ? owned : ghost).push_back(columns[j][i]);
    }
    together(reading.comm(), [&] { inverse.memo.kept->upload_values(owned.data(), ghost.data()); });
    inverse.stamp = stamp;
  }
  return inverse.memo.kept;
}

}  // namespace shellgraph
