// The restarted Arnoldi process that GMRES and flexible GMRES share.
#pragma once

#include "solvers/hessenberg.hpp"
#include "solvers/solve.hpp"

namespace shellgraph {

struct Arnoldi {
  Arnoldi(const Solve &solve, bool is_flexible);

  // Room for one cycle's vectors, counted by the finished columns.
  VectorSet new_vectors() const;

  // Records all cycles. `expand` records w = (the operator) v, and `correct` records `to` = x + the cycle's correction.
  void record(const Program::Recording &expand, const Solve::FormIterate &correct) const;

  void start_cycle() const;
  void orthogonalize(const Solve::FormIterate &form_iterate) const;
  void solve_least_squares() const;

  const Solve &solve;
  bool is_flexible;
  Hessenberg hessenberg;
  VectorSet basis;
  Scalar *v;  // A copy of the newest basis vector, since operators need fixed addresses.
  Scalar *w;
  Scalar *work;
};

}  // namespace shellgraph
