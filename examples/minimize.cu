// TAO's Newton method with a captured Hessian. Each trust region solve is one launch, whatever its radius.
#include "quartic.hpp"

int main(int argc, char **argv) {
  PetscCall(PetscInitialize(&argc, &argv, nullptr, "Minimizes with a matrix-free Hessian.\n"));
  Quartic problem;
  const PetscInt size = problem.edge * problem.edge;
  PetscCall(MatCreateShellGraph(PETSC_COMM_SELF, size, size, size, size, &problem, &problem.hessian));
  PetscCall(MatShellGraphGetStream(problem.hessian, &problem.stream));
  PetscCall(set_up_quartic(problem, TAONTR));
  PetscCall(minimize_quartic(problem));

  PetscInt iterations = 0;
  PetscCall(TaoGetLinearSolveIterations(problem.tao, &iterations));
  PetscCall(PetscPrintf(PETSC_COMM_SELF, "Minimized in %" PetscInt_FMT " Krylov iterations\n", iterations));
  PetscCall(destroy_quartic(problem));
  PetscCall(PetscFinalize());
  return 0;
}
