// Times MatComputeOperator() on a plain shell against the plugin's first call and its refill.
#include "block_toeplitz.hpp"
#include "timing.hpp"

struct Tridiagonal {
  PetscInt size;
  cudaStream_t stream;
};

PetscErrorCode multiply_tridiagonal(Mat A, Vec x, Vec y) {
  Tridiagonal *context = nullptr;
  PetscFunctionBeginUser;
  PetscCall(MatShellGetContext(A, &context));
  const PetscInt size = context->size;
  PetscCall(
      map_vectors(context->stream, x, y, [=] HOST_AND_DEVICE(PetscInt i, const PetscScalar *in, PetscScalar *out) {
        out[i] = 4 * in[i] - (i > 0 ? in[i - 1] : 0) - (i + 1 < size ? in[i + 1] : 0);
      }));
  PetscFunctionReturn(PETSC_SUCCESS);
}

// Destroys A. Without a name, it only warms up.
PetscErrorCode compare(const char *name, Mat A, cudaStream_t stream, PetscBool is_reentrant = PETSC_FALSE,
                       MatShellGraphBlockFn *block_multiply = nullptr) {
  Mat expected = nullptr, D = nullptr;
  PetscInt columns = 0;
  PetscBool same = PETSC_FALSE;
  PetscFunctionBeginUser;
  PetscCall(MatGetSize(A, nullptr, &columns));
  const double stock = time_once([&] { return MatComputeOperator(A, MATDENSECUDA, &expected); });
  PetscCall(MatShellGraphSetStream(A, stream));
  PetscCall(MatShellGraphSetReentrant(A, is_reentrant));
  PetscCall(MatShellGraphSetBlockMultiply(A, block_multiply));
  const Timing ours = time_warm(time_once([&] { return MatShellGraphComputeOperator(A, MATDENSECUDA, &D); }), 5,
                                [&] { return MatShellGraphUpdateOperator(A, D); });
  PetscCall(MatMultEqual(expected, D, 2, &same));
  PetscCheck(same, PETSC_COMM_SELF, PETSC_ERR_PLIB, "The results differ");
  if (name) {
    PetscCall(PetscPrintf(PETSC_COMM_SELF, "%-15s %7d %9.1f %9.2f %6.1f %9.2f %6.1f %5.0f%%\n", name,
                          static_cast<int>(columns), 1e3 * stock, 1e3 * ours.first, stock / ours.first,
                          1e3 * ours.median, stock / ours.median, 100 * ours.spread));
  }
  for (Mat *matrix : {&expected, &D, &A}) PetscCall(MatDestroy(matrix));
  PetscFunctionReturn(PETSC_SUCCESS);
}

int main(int argc, char **argv) {
  PetscCall(PetscOptionsSetValue(nullptr, "-use_gpu_aware_mpi", "0"));
  PetscCall(PetscOptionsSetValue(nullptr, "-shellgraph_strict", nullptr));
  PetscCall(PetscInitialize(&argc, &argv, nullptr, "Times operator assembly.\n"));
  if (!has_gpu()) return finish_without_gpu();
  PetscCall(PetscPrintf(PETSC_COMM_SELF, "%-15s %7s %9s %9s %6s %9s %6s %6s\n", "shell", "columns", "stock ms",
                        "first ms", "ratio", "refill ms", "ratio", "spread"));
  Mat A = nullptr;
  cudaStream_t stream = nullptr;
  PetscCallCUDA(cudaStreamCreate(&stream));
  for (const PetscInt size : {64, 1024, 4096, 16384}) {
    Tridiagonal context{size, stream};
    for (const PetscBool is_reentrant : {PETSC_FALSE, PETSC_TRUE}) {
      PetscCall(MatCreateShell(PETSC_COMM_SELF, size, size, size, size, &context, &A));
      PetscCall(MatShellSetVecType(A, VECCUDA));
      PetscCall(set_multiply(A, multiply_tridiagonal));
      PetscCall(compare(size == 64 ? nullptr : is_reentrant ? "re-entrant" : "one kernel", A, stream, is_reentrant));
    }
  }
  PetscCall(MatCreateShellGraph(PETSC_COMM_SELF, 16384, 16384, 16384, 16384, nullptr, &A));
  PetscCall(MatShellGraphSetKernel(A, "return 4 * x[i] - (i > 0 ? x[i - 1] : 0) - (i + 1 < n ? x[i + 1] : 0);"));
  PetscCall(compare("source text", A, stream));
  BlockToeplitz toeplitz{256, 16, 8};
  for (MatShellGraphBlockFn *panels : std::initializer_list<MatShellGraphBlockFn *>{nullptr, multiply_toeplitz_panel}) {
    PetscCall(create_block_toeplitz(toeplitz, &A));
    PetscCall(compare(panels ? "Toeplitz panels" : "Toeplitz", A, toeplitz.stream, PETSC_FALSE, panels));
    PetscCall(destroy_block_toeplitz(toeplitz));
  }
  PetscCall(PetscFinalize());
  cudaStreamDestroy(stream);
  return 0;
}
