// Assembles a rectangular shell that calls cuFFT and batched cuBLAS for panels of columns, and checks every entry.
#include "block_toeplitz.hpp"

int main(int argc, char **argv) {
  PetscCall(PetscInitialize(&argc, &argv, nullptr, "Assembles an FFT-based block-Toeplitz operator.\n"));
  PetscBool has_gpu = PETSC_FALSE;
  PetscCall(ShellGraphHasGPU(&has_gpu));
  if (!has_gpu) return finish_without_gpu();

  BlockToeplitz toeplitz{128, 8, 4};
  Mat A = nullptr, D = nullptr;
  PetscCall(create_block_toeplitz(toeplitz, &A));
  PetscCall(MatShellGraphEnable(A));
  PetscCall(MatShellGraphSetStream(A, toeplitz.stream));
  PetscCall(MatShellGraphSetBlockMultiply(A, multiply_toeplitz_panel));
  PetscCall(MatShellGraphComputeOperator(A, MATDENSECUDA, &D));

  const PetscScalar *entries = nullptr;
  const int rows = toeplitz.steps * toeplitz.outputs, columns = toeplitz.steps * toeplitz.inputs;
  double error = 0;
  PetscCall(MatDenseGetArrayRead(D, &entries));
  for (int k = 0; k < rows * columns; ++k) {
    const int i = k % rows, j = k / rows, lag = i / toeplitz.outputs - j / toeplitz.inputs;
    const double expected = lag < 0 ? 0 : BlockToeplitz::entry(lag, i % toeplitz.outputs, j % toeplitz.inputs);
    error += PetscAbsReal(entries[k] - expected);
  }
  PetscCall(MatDenseRestoreArrayRead(D, &entries));
  PetscCheck(error < 1e-8, PETSC_COMM_SELF, PETSC_ERR_PLIB, "The entries are off by %g in all", error);
  PetscCall(PetscPrintf(PETSC_COMM_SELF, "All %d x %d entries are right\n", rows, columns));

  PetscCall(MatDestroy(&D));
  PetscCall(MatDestroy(&A));
  PetscCall(destroy_block_toeplitz(toeplitz));
  PetscCall(PetscFinalize());
  return 0;
}
