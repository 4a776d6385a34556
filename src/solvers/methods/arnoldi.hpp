// The restarted Arnoldi process that GMRES and flexible GMRES share.
#pragma once

#include "solvers/methods/hessenberg.hpp"
#include "solvers/solve.hpp"

namespace shellgraph {

// Makes the next basis vector from w.
struct NextVector {
  VectorSet basis;
  const Hessenberg::Counts *counts;
  const Scalar *w;

  SG_HD Real scale() const { return counts->scale; }
  SG_HD Scalar store(Index i) const { return basis[counts->columns][i] = w[i] * scale(); }
};

// A long basis is allocated as it is needed: the program pauses when it has used all that there is.
struct Growth {
  const int *allocated;
  PausePoint pause;
};

struct Arnoldi {
  Arnoldi(const Solve &solve, bool is_flexible);

  NextVector next_vector() const { return {basis, hessenberg.counts, w}; }
  // Stores the next basis vector, and leaves a copy in w, since operators need fixed addresses.
  void normalize() const;

  // Records all cycles. `expand` records the next basis vector and its image under the operator, and `correct` records
  // `to` = x + the cycle's correction. A null `expand` stands for B A, where that is one kernel.
  void record(const Program::Recording &expand, const Solve::FormIterate &correct) const;

  void start_cycle() const;
  void build_basis(const Program::Recording &expand, const Solve::FormIterate &form_iterate) const;
  void orthogonalize() const;
  void solve_least_squares() const;

  const Solve &solve;
  bool is_flexible;
  Hessenberg hessenberg;
  VectorSet basis;
  VectorSet directions;  // The preconditioned basis, of the flexible method.
  std::optional<Growth> growth;
  Scalar *image;
  Scalar *w;  // The image, orthogonalized.
  Scalar *work;
};

}  // namespace shellgraph
