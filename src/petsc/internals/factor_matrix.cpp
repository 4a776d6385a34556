#include "petsc/internals/factor_matrix.hpp"

#include <petsc/private/matimpl.h>
#include <petsc/private/pcimpl.h>

#include "runtime/scoped.hpp"

namespace shellgraph {
namespace {

PetscErrorCode get_package_of_bare_factor(Mat factor, MatSolverType *package) {
  *package = factor->solvertype;
  return PETSC_SUCCESS;
}

PetscErrorCode destroy_bare_factor(Mat factor) {
  return PetscObjectComposeFunction(object(factor), "MatFactorGetSolverType_C", nullptr);
}

}  // namespace

FactorFunctions functions_of_factor(Mat factor) {
  _MatOps &all = *factor->ops;
  return {all.lufactorsymbolic,
          all.choleskyfactorsymbolic,
          all.lufactornumeric,
          all.choleskyfactornumeric,
          all.solve,
          all.solvetranspose,
          all.forwardsolve,
          all.backwardsolve,
          all.matsolve,
          all.matsolvetranspose,
          all.mattransposesolve,
          all.getdiagonal,
          all.getinertia,
          all.getinfo,
          all.view};
}

FactorFields fields_of_factor(Mat factor) { return {factor->preallocated, factor->assembled, factor->factorerrortype}; }

Owned<Mat> make_bare_factor(Mat A, MatFactorType type, const char *package) {
  Owned<Mat> factor;
  SG_PETSC(MatCreate(comm_of(A), factor.out()));
  SG_PETSC(MatSetSizes(factor, A->rmap->n, A->cmap->n, A->rmap->N, A->cmap->N));
  SG_PETSC(PetscObjectChangeTypeName(object(factor.get()), package));
  SG_PETSC(MatSetUp(factor));
  SG_PETSC(PetscFree(factor->solvertype));
  SG_PETSC(PetscStrallocpy(package, &factor->solvertype));
  compose(factor.get(), "MatFactorGetSolverType_C", get_package_of_bare_factor);
  factor->ops->destroy = destroy_bare_factor;
  factor->factortype = type;
  return factor;
}

std::vector<KSP> block_solvers_of(PC pc) {
  if (has_type(pc, {PCREDUNDANT})) return {get(PCRedundantGetKSP, pc)};
  const Scoped<decltype(pc->setupcalled)> as_if_done(pc->setupcalled, PETSC_TRUE);
  PetscInt count = 0;
  KSP *solvers = nullptr;
  SG_PETSC((has_type(pc, {PCASM}) ? PCASMGetSubKSP : PCBJacobiGetSubKSP)(pc, &count, nullptr, &solvers));
  return {solvers, solvers + count};
}

PetscBool raises_failures(Mat A) { return A->erroriffailure; }

}  // namespace shellgraph
