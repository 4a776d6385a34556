// A matrix-free diffusion operator on a DMDA, on any number of ranks. It is assembled by colouring to build GAMG,
// and applied matrix-free in the solve.
#include <petscdmda.h>

#include "parallel_for.hpp"

// Writes the owned points only, so adding the local result back to the owners changes nothing else.
PetscErrorCode apply_stencil(Mat A, Vec x, Vec y) {
  DM dm = nullptr;
  DMDALocalInfo grid;
  ShellGraphStream stream = nullptr;
  PetscFunctionBeginUser;
  PetscCall(MatShellGetContext(A, &dm));
  PetscCall(DMDAGetLocalInfo(dm, &grid));
  PetscCall(MatShellGraphGetStream(A, &stream));
  const PetscInt width = grid.gxm, first_i = grid.gxs, first_j = grid.gys, mx = grid.mx, my = grid.my;
  const PetscInt xs = grid.xs, xe = grid.xs + grid.xm, ys = grid.ys, ye = grid.ys + grid.ym;
  PetscCall(map_vectors(stream, x, y, [=] HOST_AND_DEVICE(PetscInt k, const PetscScalar *in, PetscScalar *out) {
    const PetscInt i = first_i + k % width, j = first_j + k / width;
    if (i < xs || i >= xe || j < ys || j >= ye) return;
    out[k] = 4 * in[k] - (i > 0 ? in[k - 1] : 0) - (i + 1 < mx ? in[k + 1] : 0) - (j > 0 ? in[k - width] : 0) -
             (j + 1 < my ? in[k + width] : 0);
  }));
  PetscFunctionReturn(PETSC_SUCCESS);
}

int main(int argc, char **argv) {
  PetscCall(PetscInitialize(&argc, &argv, nullptr, "Solves with a matrix-free stencil, preconditioned by GAMG.\n"));
  DM dm = nullptr;
  DMDALocalInfo grid;
  PetscCall(DMDACreate2d(PETSC_COMM_WORLD, DM_BOUNDARY_NONE, DM_BOUNDARY_NONE, DMDA_STENCIL_STAR, 64, 64, PETSC_DECIDE,
                         PETSC_DECIDE, 1, 1, nullptr, nullptr, &dm));
  PetscCall(DMSetFromOptions(dm));
  PetscCall(DMSetUp(dm));
  PetscCall(DMDAGetLocalInfo(dm, &grid));

  Mat A = nullptr, assembled = nullptr;
  const PetscInt owned = grid.xm * grid.ym;
  PetscCall(MatCreateShellGraph(PETSC_COMM_WORLD, owned, owned, PETSC_DETERMINE, PETSC_DETERMINE, dm, &A));
  PetscCall(MatShellGraphSetLocalOperation(A, dm, apply_stencil));
  PetscCall(MatShellGraphComputeOperatorColoredDM(A, dm, &assembled));

  KSP ksp = nullptr;
  PC pc = nullptr;
  Vec x = nullptr, b = nullptr;
  PetscCall(MatCreateVecs(A, &x, &b));
  PetscCall(VecSet(x, 1));
  PetscCall(MatMult(A, x, b));
  PetscCall(KSPCreate(PETSC_COMM_WORLD, &ksp));
  PetscCall(KSPSetOperators(ksp, A, assembled));
  PetscCall(KSPSetType(ksp, KSPCG));
  PetscCall(KSPSetTolerances(ksp, 1e-9, PETSC_CURRENT, PETSC_CURRENT, PETSC_CURRENT));
  PetscCall(KSPGetPC(ksp, &pc));
  PetscCall(PCSetType(pc, PCGAMG));
  PetscCall(PCSetUseAmat(pc, PETSC_TRUE));  // The finest level is smoothed matrix-free too.
  PetscCall(KSPSetFromOptions(ksp));
  PetscCall(KSPSolve(ksp, b, x));

  PetscInt iterations = 0;
  PetscReal error = 0;
  PetscCall(KSPGetIterationNumber(ksp, &iterations));
  PetscCall(VecShift(x, -1));
  PetscCall(VecNorm(x, NORM_INFINITY, &error));
  PetscCheck(error < 1e-6, PETSC_COMM_WORLD, PETSC_ERR_NOT_CONVERGED, "The error is %g", static_cast<double>(error));
  PetscCall(PetscPrintf(PETSC_COMM_WORLD, "Solved in %" PetscInt_FMT " iterations\n", iterations));

  PetscCall(KSPDestroy(&ksp));
  PetscCall(VecDestroy(&x));
  PetscCall(VecDestroy(&b));
  PetscCall(MatDestroy(&assembled));
  PetscCall(MatDestroy(&A));
  PetscCall(DMDestroy(&dm));
  PetscCall(PetscFinalize());
  return 0;
}
