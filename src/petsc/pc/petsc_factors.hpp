// PETSc's own factors of a sequential AIJ, BAIJ or SBAIJ matrix, translated into our form.
#pragma once

#include "petsc/internals/matrix.hpp"
#include "preconditioners/factor_pattern.hpp"

namespace shellgraph {

class PetscFactors {
 public:
  // `matrix` is the one that was factored. Nothing if cuSPARSE has made the factors. Throws NotRecordable if they are
  // not stored as expected.
  static std::optional<PetscFactors> of(Mat factor, Mat matrix);

  FactorPattern pattern() const;
  // `pattern` is this factor's.
  std::vector<Scalar> values(const FactorPattern &pattern) const;

  double value_count() const { return (form_ == Form::lu ? 1.0 : 2.0) * stored_entries() * width_ * width_; }
  Index depth() const;

 private:
  // See FactorArrays. All but the first are Cholesky's, by the place of the pivots.
  enum class Form { lu, pivot_last, pivot_first, pivots_apart };

  // The places of a row's entries beside its pivot.
  struct Range {
    Index first, end;
  };

  PetscFactors(const FactorArrays &arrays, Form form, Index size, Index width)
      : arrays_(arrays), form_(form), size_(size), width_(width) {}

  Index stored_entries() const;
  Range lower(Index row) const;
  Range upper(Index row) const;
  Index pivot(Index row) const;
  Index column_at(Index at) const { return static_cast<Index>(arrays_.columns[at]); }
  const Scalar *block(Index at) const { return ours(arrays_.values) + std::ptrdiff_t{at} * width_ * width_; }

  FactorArrays arrays_;
  Form form_;
  Index size_, width_;  // In blocks, and of a block.
};

}  // namespace shellgraph
