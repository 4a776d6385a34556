// The Krylov methods. They are defined in solvers/methods.
#pragma once

namespace shellgraph {

struct Solve;

struct Method {
  void (*record)(const Solve &solve);
  // The rest is for one iteration, without GMRES's orthogonalization.
  int applications;  // Of the matrix, and of the preconditioner.
  int vector_passes;
  int sums;
  int flops_a_row;
};

namespace methods {

extern const Method bcgs, bcgsl, cg, cg_in_region, cg_single_reduction, cgs, chebyshev, cr, fcg, fgmres, gcr, gmres,
    lsqr, minres, multigrid_iteration, nash, pipecg, preonly, richardson, richardson_self_scaled, stcg, tfqmr;

constexpr int highest_bcgsl_degree = 8;

}  // namespace methods
}  // namespace shellgraph
