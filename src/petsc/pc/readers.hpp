// The readers of preconditioners. See Reader in petsc/reading/table.hpp.
#pragma once

#include "petsc/internals/solver.hpp"
#include "petsc/reading/table.hpp"

namespace shellgraph {

// On this rank.
inline double rows_of(PC pc) { return static_cast<double>(row_layout(preconditioning_matrix_of(pc))->n); }

inline std::vector<PC> preconditioners_of(const std::vector<KSP> &solvers) {
  std::vector<PC> all(solvers.size());
  std::transform(solvers.begin(), solvers.end(), all.begin(), pc_of);
  return all;
}

// probed.cpp
OperatorPtr read_identity(Reading &reading, PC pc, bool transposed);
OperatorPtr read_jacobi(Reading &reading, PC pc, bool transposed);
OperatorPtr read_point_block_jacobi(Reading &reading, PC pc, bool transposed);
OperatorPtr read_svd(Reading &reading, PC pc, bool transposed);

// factors.cpp
OperatorPtr read_factors(Reading &reading, PC pc, bool transposed);
// The block diagonal matrix of several such preconditioners, which are set up and live on this rank. They share
// kernels.
OperatorPtr read_factors_together(Reading &reading, const std::vector<PC> &blocks, bool transposed);
OperatorPtr read_complete_factors(Reading &reading, PC pc, bool transposed);

// sor.cpp
OperatorPtr read_sor(Reading &reading, PC pc, bool transposed);

// subdomains.cpp
OperatorPtr read_block_jacobi(Reading &reading, PC pc, bool transposed);
OperatorPtr read_schwarz(Reading &reading, PC pc, bool transposed);
OperatorPtr read_redundant(Reading &reading, PC pc, bool transposed);

// multigrid.cpp
OperatorPtr read_multigrid(Reading &reading, PC pc, bool transposed);

// field_split.cpp
OperatorPtr read_field_split(Reading &reading, PC pc, bool transposed);

// composite.cpp
OperatorPtr read_composite(Reading &reading, PC pc, bool transposed);

// chains.cpp
OperatorPtr read_galerkin(Reading &reading, PC pc, bool transposed);
OperatorPtr read_lsc(Reading &reading, PC pc, bool transposed);

// wrappers.cpp
OperatorPtr read_pc_mat(Reading &reading, PC pc, bool transposed);
OperatorPtr read_pc_ksp(Reading &reading, PC pc, bool transposed);

// shell.cpp
OperatorPtr read_pc_shell(Reading &reading, PC pc, bool transposed);

}  // namespace shellgraph
