#include "petsc/plugin/readers.hpp"

#include <petscshellgraph.h>
#include "petsc/ksp/methods.hpp"
#include "petsc/mat/composed.hpp"
#include "petsc/mat/implicit.hpp"
#include "petsc/mat/kronecker.hpp"
#include "petsc/mat/level_matrix.hpp"
#include "petsc/mat/level_scaling.hpp"
#include "petsc/mat/matrix_free_jacobian.hpp"
#include "petsc/mat/mirror.hpp"
#include "petsc/multigrid/substitute.hpp"
#include "petsc/pc/dense_inverses.hpp"
#include "petsc/pc/readers.hpp"
#include "petsc/reading/graph_updates.hpp"
#include "petsc/reading/verification.hpp"
#include "petsc/shell/python_matrix.hpp"
#include "petsc/shell/read_shell.hpp"

namespace shellgraph {
namespace {

std::vector<Reader<Mat>> matrices() {
  return {
      {"seqaij*", read_assembled},
      {"mpiaij*", read_assembled},
      {MATSEQBAIJ, read_assembled},
      {MATMPIBAIJ, read_assembled},
      {MATSEQSBAIJ, read_assembled},
      {MATMPISBAIJ, read_assembled},
      {MATSEQMAIJ, read_assembled},
      {MATMPIMAIJ, read_assembled},
      {MATSEQSELL, read_assembled},
      {MATMPISELL, read_assembled},
      {MATSEQDENSE, read_assembled},
      {MATMPIDENSE, read_assembled},
      {MATSEQDENSECUDA, read_assembled},
      {MATMPIDENSECUDA, read_assembled},
      {level_matrix_type, read_level_matrix},
      {MATSEQKAIJ, read_kronecker},
      {MATMPIKAIJ, read_kronecker},
      {MATSHELLGRAPH, read_captured_shell},
      {MATSHELL, read_plain_shell},
      {MATPYTHON, read_python_matrix},
      {MATMFFD, read_matrix_free_jacobian},
      {MATNEST, read_nest},
      {MATIS, read_subdomain_sum},
      {MATSCHURCOMPLEMENT, read_schur_complement},
      {MATTRANSPOSEVIRTUAL, read_virtual_transpose},
      {MATHERMITIANTRANSPOSEVIRTUAL, read_virtual_transpose},
      {MATNORMAL, read_normal_equations},
      {MATNORMALHERMITIAN, read_normal_equations},
      {MATCOMPOSITE, read_composite_matrix},
      {MATSUBMATRIX, read_virtual_submatrix},
      {MATDIAGONAL, read_diagonal_matrix},
      {MATCONSTANTDIAGONAL, read_diagonal_matrix},
  };
}

// For a type that keeps no values of its own, so that the caller's graph has nothing to renew.
template <auto read>
OperatorPtr without_set_up(Reading &reading, PC pc, bool transposed) {
  if (reading.updates) reading.updates->note_renewed(pc);
  return read(reading, pc, transposed);
}

// A reader that relies on PETSc's private structs is verified against PCApply().
std::vector<Reader<PC>> preconditioners() {
  return {
      {PCNONE, without_set_up<read_identity>},
      {PCJACOBI, read_jacobi},
      {level_scaling_type, read_level_scaling},
      {PCPBJACOBI, read_point_block_jacobi},
      {PCVPBJACOBI, read_point_block_jacobi},
      {PCSVD, read_pseudo_inverse},
      {PCILU, verified<read_dense_or<read_factors>>},
      {PCICC, verified<read_dense_or<read_factors>>},
      {PCLU, verified<read_dense_or<read_complete_factors>>},
      {PCCHOLESKY, verified<read_dense_or<read_complete_factors>>},
      {PCSOR, verified<read_sor>},
      {PCBJACOBI, read_block_jacobi},
      {PCASM, verified<read_schwarz>},
      {PCREDUNDANT, verified<read_redundant>},
      {PCMG, verified<read_multigrid>},
      {PCGAMG, verified<read_multigrid>},
      {PCHMG, verified<read_multigrid>},
      {PCSHELLGRAPHAMG, verified<read_multigrid>},
      {PCHYPRE, read_substitute},
      {PCML, read_substitute},
      {PCFIELDSPLIT, verified<read_field_split>},
      {PCLSC, verified<read_lsc>},
      {PCGALERKIN, verified<read_galerkin>},
      {PCCOMPOSITE, without_set_up<verified<read_composite>>},
      {PCKSP, without_set_up<read_pc_ksp>},
      {PCMAT, without_set_up<read_pc_mat>},
      {PCSHELL, without_set_up<read_pc_shell>},
      {PCPYTHON, without_set_up<read_pc_shell>},
  };
}

std::vector<KspReader> krylov_methods() {
  return {
      {KSPBCGS, &methods::bcgs, nullptr},
      {KSPBCGSL, &methods::bcgsl, read_bcgsl},
      {KSPCG, &methods::cg, read_cg},
      {KSPCGS, &methods::cgs, read_squared_bicg},
      {KSPCHEBYSHEV, &methods::chebyshev, read_chebyshev},
      {KSPCR, &methods::cr, read_cr},
      {KSPFCG, &methods::fcg, read_fcg},
      {KSPFGMRES, &methods::fgmres, read_fgmres},
      {KSPGCR, &methods::gcr, read_gcr},
      {KSPGMRES, &methods::gmres, read_gmres},
      {KSPLSQR, &methods::lsqr, read_lsqr},
      {KSPMINRES, &methods::minres, read_minres},
      {KSPNASH, &methods::nash, read_truncated_cg},
      {KSPNONE, &methods::preonly, read_preonly},
      {KSPPIPECG, &methods::pipecg, nullptr},
      {KSPPREONLY, &methods::preonly, read_preonly},
      {KSPRICHARDSON, &methods::richardson, read_richardson},
      {KSPSTCG, &methods::stcg, read_truncated_cg},
      {KSPTFQMR, &methods::tfqmr, read_squared_bicg},
  };
}

}  // namespace

const ReaderTable &all_readers() {
  static const ReaderTable table{matrices(), preconditioners(), krylov_methods()};
  return table;
}

}  // namespace shellgraph
