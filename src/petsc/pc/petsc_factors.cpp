#include "petsc/pc/petsc_factors.hpp"

#include "petsc/reading/aij.hpp"
#include "petsc/reading/index_sets.hpp"
#include "preconditioners/small_blocks.hpp"

namespace shellgraph {
namespace {

std::vector<Index> order_in(IS set) {
  if (!set || get(ISIdentity, set)) return {};
  const std::vector<PetscInt> indices = indices_in(set);
  return {indices.begin(), indices.end()};
}

}  // namespace

std::optional<PetscFactors> PetscFactors::of(Mat factor, Mat matrix) {
  const std::optional<FactorArrays> arrays = arrays_of_factor(factor);
  if (arrays && !arrays->row_order && is_aij(matrix)) return std::nullopt;
  const Index width = is_aij(matrix) ? 1 : local_index(get(MatGetBlockSize, matrix));
  const Index size = local_index(row_layout(factor)->n) / width;
  const MatFactorType type = get(MatGetFactorType, factor);
  const Form form = type == MAT_FACTOR_LU || type == MAT_FACTOR_ILU ? Form::lu
                    : width > 1                                     ? Form::pivots_apart
                    : is_baij(matrix)                               ? Form::pivot_first
                                                                    : Form::pivot_last;
  const bool is_as_expected =
      arrays && arrays->starts[0] == (form == Form::pivots_apart ? size + 1 : 0) &&
      (form != Form::lu || (arrays->diagonal && arrays->diagonal[size] + 1 == arrays->starts[size]));
  if (!is_as_expected)
    throw NotRecordable{describe(factor) + ": this PETSc version's form of the factors is not recorded"};
  return PetscFactors(*arrays, form, size, width);
}

Index PetscFactors::stored_entries() const {
  return local_index(form_ == Form::lu ? arrays_.diagonal[0] + 1 : arrays_.starts[size_]);
}

PetscFactors::Range PetscFactors::lower(Index row) const {
  if (form_ != Form::lu) return {0, 0};
  return {static_cast<Index>(arrays_.starts[row]), static_cast<Index>(arrays_.starts[row + 1])};
}

PetscFactors::Range PetscFactors::upper(Index row) const {
  if (form_ == Form::lu) return {pivot(row + 1) + 1, pivot(row)};
  return {static_cast<Index>(arrays_.starts[row]) + (form_ == Form::pivot_first ? 1 : 0),
          static_cast<Index>(arrays_.starts[row + 1]) - (form_ == Form::pivot_last ? 1 : 0)};
}

Index PetscFactors::pivot(Index row) const {
  switch (form_) {
    case Form::lu: return static_cast<Index>(arrays_.diagonal[row]);
    case Form::pivot_last: return static_cast<Index>(arrays_.starts[row + 1]) - 1;
    case Form::pivot_first: return static_cast<Index>(arrays_.starts[row]);
    default: return row;
  }
}

FactorPattern PetscFactors::pattern() const {
  local_index(static_cast<PetscInt64>(value_count()));
  const auto for_entries = [&](const auto &add) {
    for (Index row = 0; row < size_; ++row) {
      for (auto [at, end] = lower(row); at < end; ++at) add(row, column_at(at), at);
      add(row, row, pivot(row));
      for (auto [at, end] = upper(row); at < end; ++at) {
        add(row, column_at(at), at);
        if (form_ != Form::lu) add(column_at(at), row, at);
      }
    }
  };
  FactorPattern pattern(SparseRows(size_, for_entries), width_);
  pattern.row_order = order_in(arrays_.row_order);
  pattern.column_order = form_ == Form::lu ? order_in(arrays_.column_order) : pattern.row_order;
  return pattern;
}

std::vector<Scalar> PetscFactors::values(const FactorPattern &pattern) const {
  const std::ptrdiff_t area = std::ptrdiff_t{width_} * width_;
  std::vector<Scalar> values(pattern.value_count());
  std::vector<Index> next_lower(pattern.starts);
  for (Index row = 0; row < size_; ++row) {
    const Scalar *inverse_pivot = block(pivot(row));
    std::copy(block(lower(row).first), block(lower(row).end), values.data() + pattern.starts[row] * area);
    Scalar *to = std::copy_n(inverse_pivot, area, values.data() + pattern.diagonal[row] * area);
    for (auto [at, end] = upper(row); at < end; ++at) {
      Scalar *mirrored = form_ == Form::lu ? nullptr : values.data() + next_lower[column_at(at)]++ * area;
      for (Index j = 0; j < width_; ++j) {
        const Scalar *column = block(at) + std::ptrdiff_t{j} * width_;
        for (Index i = 0; i < width_; ++i, ++to) {
          *to = mirrored ? -column[i] : strided_dot(width_, inverse_pivot + i, width_, column, 1);
          if (mirrored) mirrored[i * width_ + j] = *to;
        }
      }
    }
  }
  return values;
}

Index PetscFactors::depth() const {
  std::vector<Index> levels(size_);
  for (Index row = 0; row < size_; ++row) {
    for (auto [at, end] = form_ == Form::lu ? lower(row) : upper(row); at < end; ++at) {
      const auto [earlier, later] = std::minmax({row, column_at(at)});
      levels[later] = std::max(levels[later], levels[earlier] + 1);
    }
  }
  return count_levels(levels);
}

}  // namespace shellgraph
