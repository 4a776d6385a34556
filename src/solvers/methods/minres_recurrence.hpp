// The scalar side of MINRES: a QR factorization of the Lanczos matrix, column by column.
#pragma once

#include "runtime/types.hpp"

namespace shellgraph {

// The reflection [c s; s -c] that maps (a, b) to (length, 0).
struct Reflection {
  Real c, s, length;

  SG_HD static Reflection of(Real a, Real b) {
    const Real length = std::hypot(a, b);
    return length == 0 ? Reflection{1, 0, 0} : Reflection{a / length, b / length, length};
  }
};

// The newest column of R, from its diagonal upwards, and the newest entry of the rotated right-hand side.
struct MinresColumn {
  Real diagonal, above, above2, right_hand_side;
};

// The norm of the solution of R y = t, which PETSc limits. Reflections from the right make R lower triangular
// (Choi, Paige and Saunders' QLP), so only the last three unknowns change with a new column.
struct SolutionNorm {
  Real pivot2, pivot1, coupling;  // The unfinished corner of the lower triangle.
  Real rest2, rest1;              // Its right-hand side, less the finished unknowns' terms.
  Real finished;                  // Their norm.
  Real without_last, total, last_pivot;

  SG_HD void add(int k, MinresColumn column) {
    Real rest = column.right_hand_side;
    if (k > 2) {
      const Reflection far = Reflection::of(pivot2, column.above2);
      const Real unknown = quotient_or_zero(rest2, far.length);
      finished = std::hypot(finished, unknown);
      rest1 -= (far.c * coupling + far.s * column.above) * unknown;
      rest -= far.s * column.diagonal * unknown;
      column.above = far.s * coupling - far.c * column.above;
      column.diagonal *= -far.c;
    }
    Real unknown = 0;
    if (k > 1) {
      const Reflection near = Reflection::of(pivot1, column.above);
      pivot2 = near.length;
      unknown = quotient_or_zero(rest1, pivot2);
      coupling = near.s * column.diagonal;
      column.diagonal *= -near.c;
    }
    pivot1 = last_pivot = column.diagonal;
    rest2 = rest1;
    rest1 = rest;
    without_last = std::hypot(finished, unknown);
    total = last_pivot == 0 ? without_last : std::hypot(without_last, (rest - coupling * unknown) / last_pivot);
  }
};

struct MinresRecurrence {
  Real alpha, beta, previous_beta, first_beta;  // Lanczos.
  Reflection last;
  Real next_above, next_above2;
  Real residual_norm, matrix_norm;
  MinresColumn column;
  SolutionNorm solution;

  SG_HD void start(Real norm) {
    *this = {};
    beta = first_beta = residual_norm = norm;
    last = {-1, 0, 0};
  }

  // Ends iteration k, given the next Lanczos vector's norm.
  SG_HD void add(int k, Real next_beta) {
    matrix_norm = larger(matrix_norm, std::hypot(std::hypot(k > 1 ? beta : 0, alpha), next_beta));
    column.above2 = next_above2;
    column.above = last.c * next_above + last.s * alpha;
    const Real unreduced = last.s * next_above - last.c * alpha;
    next_above2 = last.s * next_beta;
    next_above = -last.c * next_beta;
    last = Reflection::of(unreduced, next_beta);
    column.diagonal = last.length;
    column.right_hand_side = last.c * residual_norm;
    residual_norm *= last.s;
    previous_beta = beta;
    beta = next_beta;
    solution.add(k, column);
  }
};

}  // namespace shellgraph
