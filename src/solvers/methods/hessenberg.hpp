// The small least-squares problem of GMRES, kept triangular by Givens rotations. It lives in device memory.
#pragma once

#include "kernels/vector_set.hpp"

namespace shellgraph {

struct Rotation {
  Scalar c, s;
};

struct Hessenberg {
  struct Counts {
    int columns;     // Finished ones.
    int basis_size;  // Vectors to orthogonalize against.
    Real scale;      // What normalizes the newest vector.
    Real first_norm;
    bool is_invariant;  // The Krylov space holds the solution: a happy breakdown.
  };

  int restart;
  Counts *counts;
  Scalar *open_column;
  VectorSet columns;
  Rotation *rotations;
  Scalar *right_hand_side;
  Scalar *solution;

  SG_HD Scalar *column(int k) const { return columns[k]; }

  SG_HD static Real scale_for(Real length) { return length > 0 ? 1 / length : 0; }

  SG_HD void start(Real norm) const {
    *counts = {0, 1, scale_for(norm), norm, false};
    right_hand_side[0] = norm;
  }

  // Finishes the open column with the new vector's length. Gives the residual norm, or -1 if the column is zero.
  SG_HD Real close_column(Counts &current, Real length, Real happy_tolerance, bool zero_is_happy) const {
    const int k = current.columns;
    Scalar *h = column(k);
    const Scalar rest = right_hand_side[k];
    Scalar carried = open_column[0];
    constexpr int batch = 4;  // This runs on one thread, so it loads ahead of the dependent arithmetic.
    for (int first = 0; first < k; first += batch) {
      Rotation rotation[batch];
      Scalar below[batch];
      for (int j = 0; j < batch; ++j) {
        rotation[j] = rotations[smaller(first + j, k - 1)];
        below[j] = open_column[smaller(first + j + 1, k)];
      }
      for (int j = 0; j < batch; ++j) {
        if (first + j >= k) break;
        h[first + j] = conjugate(rotation[j].c) * carried + rotation[j].s * below[j];
        carried = rotation[j].c * below[j] - rotation[j].s * carried;
      }
    }
    // PETSc's test, length < min(length / |rest|, tolerance), without the division.
    const bool is_invariant = length == 0 ? zero_is_happy : magnitude(rest) < 1 && length < happy_tolerance;
    current = {k + 1, k + 2, scale_for(length), current.first_norm, is_invariant};
    h[k] = carried;
    if (is_invariant) return 0;
    const Real diagonal = std::sqrt(square(carried) + length * length);
    if (diagonal == 0) return -1;
    const Rotation rotation{carried / diagonal, length / diagonal};
    rotations[k] = rotation;
    // An overflow leaves a zero rotation, and so a zero norm. A singular matrix then makes that a breakdown, as in
    // PETSc.
    h[k] = is_zero(rotation.c) && is_zero(rotation.s) ? 0 : diagonal;
    right_hand_side[k] = conjugate(rotation.c) * rest;
    right_hand_side[k + 1] = -rotation.s * rest;
    return magnitude(rotation.s * rest);
  }

  // Says whether the triangular matrix is nonsingular. If it is singular, the solution is set to zero.
  template <class ThreadBlock>
  SG_HD bool solve(ThreadBlock block) const {
    const int size = counts->columns;
    bool is_regular = true;
    for (int k = 0; k < size; ++k) is_regular &= !is_zero(column(k)[k]);
    for (int k = block.member; k < size; k += block.size) solution[k] = is_regular ? right_hand_side[k] : Scalar(0);
    for (int k = size - 1; k > 0 && is_regular; --k) {
      block.barrier();
      const Scalar unknown = solution[k] / column(k)[k];
      for (int j = block.member; j < k; j += block.size) solution[j] -= column(k)[j] * unknown;
    }
    block.barrier();
    for (int k = block.member; k < size && is_regular; k += block.size) solution[k] /= column(k)[k];
    return is_regular;
  }
};

}  // namespace shellgraph
