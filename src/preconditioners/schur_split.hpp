// Block factorizations of the matrix [A B; C D], with solves for A and for its Schur complement S = D - C A^-1 B.
#pragma once

#include "operators/selection.hpp"

namespace shellgraph {

class SchurSplit final : public Operator {
 public:
  enum class Factorization {
    diagonal,  // [A 0; 0 S], where the second part of the result is scaled.
    lower,     // [A 0; C S]
    upper,     // [A B; 0 S]
    full,      // [1 0; C A^-1 1] [A 0; 0 S] [1 A^-1 B; 0 1]
  };

  // Those that the factorization does not use may be null.
  struct Pieces {
    OperatorPtr solve_with_a, solve_with_s, b, c;
    OperatorPtr upper_solve;  // For the full factorization, if its last factor has a solver of its own.
    OperatorPtr upper_block;  // For the full factorization, -A^-1 B if that is at hand as a matrix.
  };

  SchurSplit(Parts fields, Pieces pieces, Factorization factorization, Scalar diagonal_scale);

  void record_steps(Recorder &record, const Scalar *x, Scalar *y) const override;
  double flops() const override;

 private:
  Parts fields_;
  Pieces pieces_;
  Factorization factorization_;
  Scalar diagonal_scale_;
};

}  // namespace shellgraph
