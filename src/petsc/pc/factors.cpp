// ILU, ICC, LU and Cholesky. PETSc computes the factors, and the recorded solve uses a copy of them.
#include "petsc/base/report.hpp"
#include "petsc/internals/matrix.hpp"
#include "petsc/internals/solver.hpp"
#include "petsc/pc/readers.hpp"
#include "petsc/reading/aij.hpp"
#include "petsc/reading/index_sets.hpp"
#include "petsc/reading/pc_setup.hpp"
#include "preconditioners/incomplete_lu.hpp"
#include "preconditioners/triangular.hpp"
#include "tuning/cost_model.hpp"

namespace shellgraph {
namespace {

bool is_symmetric(PC pc) { return has_type(pc, {PCICC, PCCHOLESKY}); }

std::vector<Index> order_in(IS set) {
  if (!set || get(ISIdentity, set)) return {};
  const std::vector<PetscInt> indices = indices_in(set);
  return {indices.begin(), indices.end()};
}

// PETSc's own factors. FactorArrays describes their layout.
class PetscFactors {
 public:
  PetscFactors(const FactorArrays &arrays, Index size, bool is_symmetric)
      : arrays_(arrays),
        size_(size),
        is_symmetric_(is_symmetric),
        entries_(local_index(is_symmetric ? arrays.starts[size] : arrays.diagonal[0] + 1)),
        row_order_(order_in(arrays.row_order)),
        column_order_(is_symmetric ? row_order_ : order_in(arrays.column_order)) {
    if (is_symmetric) local_index(PetscInt64{2} * entries_);
  }

  Index entries() const { return entries_; }

  Hash structure() const {
    Hash hash;
    hash.add_bytes(arrays_.starts, (size_ + 1) * sizeof(PetscInt))
        .add_bytes(arrays_.diagonal, size_ * sizeof(PetscInt));
    return hash.add_bytes(arrays_.columns, entries_ * sizeof(PetscInt))
        .add(row_order_)
        .add(column_order_)
        .add(is_symmetric_);
  }

  TriangularFactors pattern() const { return is_symmetric_ ? cholesky_pattern() : lu_pattern(); }

  Cost direct_solve_cost() const {
    std::vector<Index> levels(size_ + 1);
    for (Index row = 0; row < size_; ++row) {
      for (Index at = first_of(row); at < (is_symmetric_ ? last_of(row) : first_of(row + 1)); ++at) {
        const auto [earlier, later] = std::minmax({row, column_at(at)});
        levels[later] = std::max(levels[later], levels[earlier] + 1);
      }
    }
    return Cost::direct_solve((is_symmetric_ ? 2.0 : 1.0) * entries_,
                              1 + *std::max_element(levels.begin(), levels.end()));
  }

  void copy_values_to(TriangularSolve &solve) const {
    const Scalar *values = ours(arrays_.values);
    if (!is_symmetric_) return solve.set_values(values);
    // The first half is for the factor 1 - V', and the second for D (1 - V).
    std::vector<Scalar> both(2 * static_cast<std::size_t>(entries_));
    for (Index row = 0; row < size_; ++row) {
      const Scalar inverse_pivot = both[last_of(row)] = values[last_of(row)];
      for (Index at = first_of(row); at < last_of(row); ++at) {
        both[at] = -values[at];
        both[entries_ + at] = -values[at] / inverse_pivot;
      }
    }
    solve.set_values(both.data());
  }

 private:
  Index first_of(Index row) const { return static_cast<Index>(arrays_.starts[row]); }
  Index last_of(Index row) const { return first_of(row + 1) - 1; }
  Index pivot_of(Index row) const { return static_cast<Index>(arrays_.diagonal[row]); }
  Index column_at(Index at) const { return static_cast<Index>(arrays_.columns[at]); }

  TriangularFactors lu_pattern() const {
    const auto lower = [&](const auto &add) {
      for (Index row = 0; row < size_; ++row) {
        for (Index at = first_of(row); at < first_of(row + 1); ++at) add(row, column_at(at), at);
      }
    };
    const auto upper = [&](const auto &add) {
      for (Index row = 0; row < size_; ++row) {
        for (Index at = pivot_of(row + 1) + 1; at < pivot_of(row); ++at) add(row, column_at(at), at);
      }
    };
    TriangularFactors factors{{size_, lower}, {size_, upper}, row_order_, column_order_};
    factors.upper.inverse_diagonal_sources.assign(arrays_.diagonal, arrays_.diagonal + size_);
    return factors;
  }

  TriangularFactors cholesky_pattern() const {
    const auto lower = [&](const auto &add) {
      for (Index row = 0; row < size_; ++row) {
        for (Index at = first_of(row); at < last_of(row); ++at) add(column_at(at), row, at);
      }
    };
    const auto upper = [&](const auto &add) {
      lower([&](Index column, Index row, Index at) { add(row, column, entries_ + at); });
    };
    TriangularFactors factors{{size_, lower}, {size_, upper}, row_order_, column_order_};
    for (Index row = 0; row < size_; ++row) factors.upper.inverse_diagonal_sources.push_back(last_of(row));
    return factors;
  }

  FactorArrays arrays_;
  Index size_;
  bool is_symmetric_;
  Index entries_;
  std::vector<Index> row_order_, column_order_;
};

struct Factors {
  Memo<TriangularSolve> memo;
  std::optional<IncompleteLu> own;
  std::uint64_t setups = 0;  // At the time of the values.

  void copy(Reading &reading, const PetscFactors &factors, bool transposed) {
    memo.get(reading, factors.structure(), [&] { return make_solve(reading, factors.pattern(), transposed); });
    factors.copy_values_to(*memo.kept);
    log_upload(*reading.device(), factors.entries());
  }

  // cuSPARSE's factors cannot be reached, so the same ones are computed here. They have level 0 and no shift.
  void compute(Reading &reading, PC pc, Index size, bool transposed) {
    if (lags_behind_matrix(pc))
      throw NotRecordable{describe(pc) + ": cuSPARSE's factors stem from values that are gone"};
    AijRows rows = AijRows::of(preconditioning_matrix_of(pc));
    const Hash structure = Hash().add(rows.pattern_hash()).add(is_symmetric(pc));
    if (rows.owned.entries() == 0) throw NotRecordable{describe(pc) + ": the matrix is empty"};
    if (!own || memo.key.value() != structure.value()) {
      memo = {};
      own.emplace(size, rows.owned.pattern(),
                  is_symmetric(pc) ? IncompleteLu::Use::upper_triangle_for_both : IncompleteLu::Use::both_triangles);
    }
    if (!own->factor(rows.owned.host_values(), get(PCFactorGetZeroPivot, pc)))
      throw NotRecordable{describe(pc) + ": a pivot is zero or missing"};
    memo.get(reading, structure, [&] { return make_solve(reading, own->factors(), transposed); });
    memo.kept->set_values(own->values().data());
    log_upload(*reading.device(), own->values().size());
  }

  static std::shared_ptr<TriangularSolve> make_solve(const Reading &reading, const TriangularFactors &factors,
                                                     bool transposed) {
    return transposed ? std::make_shared<TriangularSolve>(reading.device(), factors.transposed())
                      : std::make_shared<TriangularSolve>(reading.device(), factors);
  }
};

// Null unless it is one of PETSc's own, or cuSPARSE's, of a sequential AIJ matrix.
Mat readable_factor_of(PC pc) {
  if (get(PCFactorGetUseInPlace, pc) || !starts_with(type_of(preconditioning_matrix_of(pc)), MATSEQAIJ)) return nullptr;
  Mat factor = get(PCFactorGetMatrix, pc);
  const std::string_view package = get(MatFactorGetSolverType, factor);
  return package == MATSOLVERPETSC || package == MATSOLVERCUSPARSE ? factor : nullptr;
}

// Nothing if the factors cannot be read, or a host step would be faster.
std::optional<Cost> cost_of_complete_factors(PC pc) {
  struct Known {
    std::uint64_t full_setups = 0;
    std::optional<Cost> cost;
  };
  Mat factor = get(PCGetFailedReason, pc) == PC_NOERROR ? readable_factor_of(pc) : nullptr;
  const auto arrays = factor ? arrays_of_factor(factor) : std::nullopt;
  if (!arrays || !arrays->row_order || row_layout(factor)->n == 0) return std::nullopt;
  auto &known = attached<Known>(pc, "shellgraph cost of factors");
  if (std::exchange(known.full_setups, full_setup_count(pc)) == full_setup_count(pc)) return known.cost;
  const Index size = local_index(row_layout(factor)->n);
  known.cost = PetscFactors(*arrays, size, is_symmetric(pc)).direct_solve_cost();
  if (!AijBlock(preconditioning_matrix_of(pc)).is_on_gpu() && is_faster_as_host_step(*known.cost, size))
    known.cost.reset();
  return known.cost;
}

}  // namespace

// Counting the levels takes as long as an iteration on the CPU, so the result is kept on the matrix.
double depth_of(Mat P) {
  struct Depth {
    std::uint64_t pattern_stamp = 0;
    double levels = 0;
  };
  AijRows rows = AijRows::of(P);
  auto &depth = attached<Depth>(P, "shellgraph depth");
  if (std::exchange(depth.pattern_stamp, rows.pattern_stamp()) == rows.pattern_stamp() || rows.owned.entries() == 0)
    return depth.levels;
  const std::vector<Index> levels =
      levels_of_rows(local_index(row_layout(P)->n), rows.owned.pattern(), Direction::forward);
  return depth.levels = 1 + *std::max_element(levels.begin(), levels.end());
}

OperatorPtr read_factors(Reading &reading, PC pc, bool transposed) {
  Mat factor = readable_factor_of(pc);
  if (!factor)
    throw NotRecordable{describe(pc) +
                        ": only PETSc's own factors of a sequential AIJ matrix, not in place, are recorded"};
  const Index size = local_index(row_layout(factor)->n);
  if (size == 0) return read_identity(reading, pc, transposed);

  auto &factors = reading.kept<Factors>(pc, transposed);
  if (setup_count(pc) != factors.setups || factors.memo.ranks != reading.ranks()) {
    const Phase phase(Phase::update, object(pc));
    const auto arrays = arrays_of_factor(factor);
    if (!arrays) throw NotRecordable{describe(pc) + ": this PETSc version's form of the factors is not recorded"};
    factors.setups = 0;
    arrays->row_order ? factors.copy(reading, PetscFactors(*arrays, size, is_symmetric(pc)), transposed)
                      : factors.compute(reading, pc, size, transposed);
    factors.setups = setup_count(pc);
  }
  return factors.memo.kept;
}

OperatorPtr read_complete_factors(Reading &reading, PC pc, bool transposed) {
  const bool may_choose = !reading.options().backend && !reading.options().strict && !reading.callers_capture();
  if (may_choose && rows_of(pc) > 0 && readable_factor_of(pc) && !cost_of_complete_factors(pc))
    throw NotRecordable{describe(pc) + ": auto chose it, since these factors are applied faster on the CPU"};
  return read_factors(reading, pc, transposed);
}

Cost estimate_complete_factors(PC pc) { return cost_of_complete_factors(pc).value_or(Cost::host_step(rows_of(pc))); }

Cost estimate_factors(PC pc) {
  Mat P = preconditioning_matrix_of(pc);
  if (!readable_factor_of(pc)) return Cost::host_step(static_cast<double>(row_layout(P)->n));
  // Each level of fill adds roughly as many entries, and as much depth, as the matrix has.
  const auto fill = static_cast<double>(1 + get(PCFactorGetLevels, pc));
  return Cost::triangular_solve(fill * entries_of(P), fill * depth_of(P));
}

}  // namespace shellgraph
