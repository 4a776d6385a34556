// Jacobian-free Newton with a captured residual function, on one rank. It finds the zero of a gradient.
#include <petscsnes.h>

#include "quartic.hpp"

PetscErrorCode residual(SNES /*snes*/, Vec x, Vec f, void *problem) {
  return apply(*static_cast<Quartic *>(problem), x, 1, Quartic::load, x, f);
}

int main(int argc, char **argv) {
  PetscCall(PetscInitialize(&argc, &argv, nullptr, "Solves a nonlinear system without its Jacobian.\n"));
  Quartic problem{32};
  PetscBool has_gpu = PETSC_FALSE;
  Vec x = nullptr, f = nullptr;
  PetscCall(ShellGraphHasGPU(&has_gpu));
  VecType type = has_gpu ? VECCUDA : VECSTANDARD;
  PetscCall(VecCreate(PETSC_COMM_SELF, &x));
  PetscCall(VecSetSizes(x, PETSC_DECIDE, problem.edge * problem.edge));
  PetscCall(VecSetType(x, type));
  PetscCall(VecDuplicate(x, &f));

  SNES snes = nullptr;
  Mat J = nullptr;
  PetscCall(SNESCreate(PETSC_COMM_SELF, &snes));
  PetscCall(SNESSetFunction(snes, f, residual, &problem));
  PetscCall(MatCreateSNESMF(snes, &J));
  PetscCall(MatSetVecType(J, type));
  PetscCall(MatShellGraphEnableFunction(J));
  PetscCall(MatShellGraphGetStream(J, &problem.stream));
  PetscCall(SNESSetJacobian(snes, J, J, MatMFFDComputeJacobian, nullptr));
  PetscCall(SNESSetErrorIfNotConverged(snes, PETSC_TRUE));
  PetscCall(SNESSetFromOptions(snes));
  PetscCall(VecSet(x, 1));
  PetscCall(SNESSolve(snes, nullptr, x));

  PetscInt iterations = 0;
  PetscCall(SNESGetLinearSolveIterations(snes, &iterations));
  PetscCall(PetscPrintf(PETSC_COMM_SELF, "Solved in %" PetscInt_FMT " Krylov iterations\n", iterations));
  PetscCall(SNESDestroy(&snes));
  PetscCall(MatDestroy(&J));
  PetscCall(VecDestroy(&x));
  PetscCall(VecDestroy(&f));
  PetscCall(PetscFinalize());
  return 0;
}
