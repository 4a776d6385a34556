#include "petsc/direct/host_factors.hpp"

#include <algorithm>

#include "petsc/base/internal_objects.hpp"
#include "petsc/base/objects.hpp"
#include "petsc/base/vectors.hpp"

namespace shellgraph {
namespace {

class HostFactors final : public SparseFactors {
 public:
  HostFactors(const DirectSystem &system, const Dissection &dissection, std::size_t most_bytes) : system_(system) {
    const WithoutOptions internal;
    const std::vector<PetscInt> starts(system.pattern.starts, system.pattern.starts + system.rows + 1);
    const std::vector<PetscInt> columns(system.pattern.columns, system.pattern.columns + system.entries);
    const std::vector<PetscInt> order(dissection.order.begin(), dissection.order.end());
    SG_PETSC(MatCreate(PETSC_COMM_SELF, matrix_.out()));
    SG_PETSC(MatSetSizes(matrix_, system.rows, system.rows, system.rows, system.rows));
    SG_PETSC(MatSetType(matrix_, MATSEQAIJ));
    SG_PETSC(MatSetOption(matrix_, MAT_USE_INODES, PETSC_FALSE));
    SG_PETSC(MatSeqAIJSetPreallocationCSR(matrix_, starts.data(), columns.data(), nullptr));
    // PETSc needs an entry for each pivot.
    SG_PETSC(MatSetOption(matrix_, MAT_NEW_NONZERO_LOCATION_ERR, PETSC_FALSE));
    SG_PETSC(MatSetOption(matrix_, MAT_NEW_NONZERO_ALLOCATION_ERR, PETSC_FALSE));
    SG_PETSC(MatShift(matrix_, 1));
    Owned<IS> permutation;
    SG_PETSC(ISCreateGeneral(PETSC_COMM_SELF, system.rows, order.data(), PETSC_COPY_VALUES, permutation.out()));
    SG_PETSC(ISSetPermutation(permutation));
    SG_PETSC(MatFactorInfoInitialize(&settings_));
    settings_.fill = 5;
    settings_.zeropivot = epsilon * epsilon;
    SG_PETSC(MatGetFactor(matrix_, MATSOLVERPETSC, MAT_FACTOR_LU, factor_.out()));
    SG_PETSC(MatLUFactorSymbolic(factor_, matrix_, permutation, permutation, &settings_));
    SG_PETSC(VecCreateSeqWithArray(PETSC_COMM_SELF, 1, system.rows, theirs(system.right_hand_side), b_.out()));
    SG_PETSC(VecCreateSeqWithArray(PETSC_COMM_SELF, 1, system.rows, theirs(system.solution), x_.out()));
    MatInfo info{};
    SG_PETSC(MatGetInfo(factor_, MAT_LOCAL, &info));
    library = "PETSc's LU on the CPU";
    entries = static_cast<std::int64_t>(info.nz_used);
    bytes = entries * (sizeof(Scalar) + sizeof(PetscInt));
    if (bytes > most_bytes) throw Unsolvable{"its factors would pass -shellgraph_memory_limit"};
  }

  void factor() override {
    const WithoutOptions internal;
    const CsrPattern pattern = system_.pattern;
    SG_PETSC(MatZeroEntries(matrix_));
    for (Index row = 0; row < system_.rows; ++row) {
      for (Index k = pattern.starts[row]; k < pattern.starts[row + 1]; ++k) {
        const PetscScalar value = reinterpret_cast<const PetscScalar *>(system_.values)[k];
        SG_PETSC(MatSetValue(matrix_, row, pattern.columns[k], value, INSERT_VALUES));
      }
    }
    assemble(matrix_);
    SG_PETSC(MatFactorClearError(factor_));
    SG_PETSC(MatLUFactorNumeric(factor_, matrix_, &settings_));
    if (get(MatFactorGetError, factor_.get()) != MAT_FACTOR_NOERROR)
      throw Unsolvable{"it is singular or needs other pivots"};
  }

  std::shared_ptr<ForeignWork> replayed_factorization() override {
    throw Unsolvable{"a graph cannot hold the work of the CPU"};
  }

  std::shared_ptr<ForeignWork> solve_of_columns(int columns, Scalar *b, Scalar *x) override {
    return std::make_shared<LaunchedWork>([this, columns, b, x](StreamView stream) {
      for (Index first = 0; first < columns * system_.rows; first += system_.rows) {
        std::copy_n(b + first, system_.rows, system_.right_hand_side);
        launch(stream);
        std::copy_n(system_.solution, system_.rows, x + first);
      }
    });
  }

  std::optional<Index> negative_pivots() const override {
    if (system_.kind != (is_complex ? MatrixKind::hermitian : MatrixKind::symmetric)) return std::nullopt;
    const Owned<Vec> diagonal = duplicate(x_);
    SG_PETSC(MatGetDiagonal(factor_, diagonal));
    const std::vector<Scalar> pivots = values_of(diagonal);
    return static_cast<Index>(
        std::count_if(pivots.begin(), pivots.end(), [](Scalar pivot) { return real_part(pivot) < 0; }));
  }

  void launch(StreamView /*stream*/) override { SG_PETSC(MatSolve(factor_, b_, x_)); }
  void add_to(GraphTail & /*graph*/) override {}
  bool fits_in_loop() const override { return true; }
  std::uint64_t version() const override { return 0; }

 private:
  DirectSystem system_;
  Owned<Mat> matrix_, factor_;
  Owned<Vec> b_, x_;
  MatFactorInfo settings_{};
};

}  // namespace

std::shared_ptr<SparseFactors> make_host_factors(const DirectSystem &system, const Dissection &dissection,
                                                 std::size_t most_bytes) {
  return std::make_shared<HostFactors>(system, dissection, most_bytes);
}

}  // namespace shellgraph
