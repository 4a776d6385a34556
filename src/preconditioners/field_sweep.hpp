// Block Jacobi and block Gauss-Seidel over the fields of a vector.
#pragma once

#include "operators/selection.hpp"

namespace shellgraph {

class FieldSweep final : public Operator {
 public:
  enum class Kind { additive, multiplicative, symmetric_multiplicative };

  struct Field {
    OperatorPtr solve;
    // The field's rows of the matrix, which give its residual. Null where the sweep needs none. If a multiplicative
    // sweep has just two fields, these are only the columns of the first field.
    OperatorPtr rows;
  };

  FieldSweep(Parts parts, std::vector<Field> fields, Kind kind);

  void record_steps(Recorder &record, const Scalar *x, Scalar *y) const override;
  double flops() const override;

 private:
  // `known` is what the field's rows are applied to, or null while the residual is x itself.
  void solve_field(Recorder &record, std::size_t k, const Scalar *x, const Scalar *known, Scalar *solution) const;

  Parts parts_;
  std::vector<Field> fields_;
  Kind kind_;
};

}  // namespace shellgraph
