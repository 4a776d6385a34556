// A tiny symmetric system that may be singular, solved on one thread.
#pragma once

#include "runtime/types.hpp"

namespace shellgraph {

template <int capacity>
struct SymmetricSystem {
  int size;
  Real matrix[capacity][capacity];
  Real right_hand_side[capacity];

  // Gives the shortest solution. Eigenvalues at the level of rounding errors count as zero. It overwrites the system.
  SG_HD void solve(Real *solution) {
    Real eigenvectors[capacity][capacity] = {};
    for (int k = 0; k < size; ++k) eigenvectors[k][k] = 1;
    constexpr int most_sweeps = 30;  // Jacobi's method converges quadratically, and takes fewer than ten.
    bool has_changed = true;
    for (int sweep = 0; sweep < most_sweeps && has_changed; ++sweep) {
      has_changed = false;
      for (int q = 1; q < size; ++q) {
        for (int p = 0; p < q; ++p) has_changed |= eliminate(p, q, eigenvectors);
      }
    }

    Real largest = 0;
    for (int k = 0; k < size; ++k) {
      largest = larger(largest, std::fabs(matrix[k][k]));
      solution[k] = 0;
    }
    for (int k = 0; k < size; ++k) {
      if (std::fabs(matrix[k][k]) < static_cast<Real>(size) * epsilon * largest) continue;
      Real component = 0;
      for (int j = 0; j < size; ++j) component += eigenvectors[k][j] * right_hand_side[j];
      for (int j = 0; j < size; ++j) solution[j] += quotient_or_zero(component, matrix[k][k]) * eigenvectors[k][j];
    }
  }

 private:
  SG_HD static void rotate(Real cosine, Real sine, Real &a, Real &b) {
    const Real first = a;
    a = cosine * first - sine * b;
    b = sine * first + cosine * b;
  }

  // Rotates the entry (p, q) away, unless it is negligible already.
  SG_HD bool eliminate(int p, int q, Real (&eigenvectors)[capacity][capacity]) {
    const Real entry = matrix[p][q], half_gap = (matrix[q][q] - matrix[p][p]) / 2;
    if (std::fabs(entry) <= epsilon * std::sqrt(std::fabs(matrix[p][p])) * std::sqrt(std::fabs(matrix[q][q])))
      return false;
    const Real tangent = entry / (half_gap + std::copysign(std::hypot(half_gap, entry), half_gap));
    const Real cosine = 1 / std::sqrt(1 + tangent * tangent), sine = tangent * cosine;
    for (int k = 0; k < size; ++k) rotate(cosine, sine, matrix[k][p], matrix[k][q]);
    for (int k = 0; k < size; ++k) {
      rotate(cosine, sine, matrix[p][k], matrix[q][k]);
      rotate(cosine, sine, eigenvectors[p][k], eigenvectors[q][k]);
    }
    matrix[p][q] = matrix[q][p] = 0;
    return true;
  }
};

}  // namespace shellgraph
