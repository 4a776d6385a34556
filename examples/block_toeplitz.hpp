// A block lower-triangular Toeplitz matrix, such as the map from the inputs of a time-invariant system to its
// outputs. It is applied by padding to a circulant: FFT, one small matrix-vector product a frequency, inverse FFT.
#pragma once

#include <cufft.h>
#include <petscdevice_cuda.h>

#include <vector>

#include "parallel_for.hpp"

// Vectors hold one time step after another.
struct BlockToeplitz {
  int steps, inputs, outputs;
  cudaStream_t stream = nullptr;
  cublasHandle_t blas = nullptr;
  cufftHandle forward = 0, backward = 0;
  double *padded_x = nullptr, *padded_y = nullptr;
  cufftDoubleComplex *x_hat = nullptr, *y_hat = nullptr, *blocks_hat = nullptr;
  void *workspace = nullptr;

  static double entry(int lag, int output, int input) {
    return PetscCosReal(0.3 * lag + output - 2.0 * input) / (1 + lag);
  }
};

// Transforms `count` interleaved signals.
inline PetscErrorCode plan_transform(const BlockToeplitz &t, int count, cufftType type, cufftHandle *plan) {
  int length = 2 * t.steps;
  PetscFunctionBeginUser;
  PetscCallCUFFT(cufftPlanMany(plan, 1, &length, &length, count, 1, &length, count, 1, type, count));
  PetscCallCUFFT(cufftSetStream(*plan, t.stream));
  PetscFunctionReturn(PETSC_SUCCESS);
}

inline PetscErrorCode transform_blocks(BlockToeplitz &t) {
  const int count = t.inputs * t.outputs;
  std::vector<double> blocks(2UL * t.steps * count);
  for (int k = 0; k < t.steps * count; ++k) {
    blocks[k] = BlockToeplitz::entry(k / count, k % t.outputs, k % count / t.outputs) / (2 * t.steps);
  }
  double *on_device = nullptr;
  cufftHandle plan = 0;
  PetscFunctionBeginUser;
  PetscCallCUDA(cudaMalloc(&on_device, blocks.size() * sizeof(double)));
  PetscCallCUDA(cudaMemcpyAsync(on_device, blocks.data(), blocks.size() * sizeof(double), cudaMemcpyDefault, t.stream));
  PetscCall(plan_transform(t, count, CUFFT_D2Z, &plan));
  PetscCallCUFFT(cufftExecD2Z(plan, on_device, t.blocks_hat));
  PetscCallCUDA(cudaStreamSynchronize(t.stream));
  PetscCallCUFFT(cufftDestroy(plan));
  PetscCallCUDA(cudaFree(on_device));
  PetscFunctionReturn(PETSC_SUCCESS);
}

inline PetscErrorCode multiply_block_toeplitz(Mat A, Vec x, Vec y) {
  BlockToeplitz *t = nullptr;
  const PetscScalar *in = nullptr;
  PetscScalar *out = nullptr;
  const cufftDoubleComplex one{1, 0}, zero{0, 0};
  PetscFunctionBeginUser;
  PetscCall(MatShellGetContext(A, &t));
  PetscCall(VecCUDAGetArrayRead(x, &in));
  PetscCall(VecCUDAGetArrayWrite(y, &out));
  PetscCallCUDA(cudaMemcpyAsync(t->padded_x, in, sizeof(double) * t->steps * t->inputs, cudaMemcpyDefault, t->stream));
  PetscCallCUFFT(cufftExecD2Z(t->forward, t->padded_x, t->x_hat));
  PetscCallCUBLAS(cublasZgemvStridedBatched(t->blas, CUBLAS_OP_N, t->outputs, t->inputs, &one, t->blocks_hat,
                                            t->outputs, 1LL * t->outputs * t->inputs, t->x_hat, 1, t->inputs, &zero,
                                            t->y_hat, 1, t->outputs, t->steps + 1));
  PetscCallCUFFT(cufftExecZ2D(t->backward, t->y_hat, t->padded_y));
  PetscCallCUDA(
      cudaMemcpyAsync(out, t->padded_y, sizeof(double) * t->steps * t->outputs, cudaMemcpyDefault, t->stream));
  PetscCall(VecCUDARestoreArrayWrite(y, &out));
  PetscCall(VecCUDARestoreArrayRead(x, &in));
  PetscFunctionReturn(PETSC_SUCCESS);
}

// A plain shell that works on a stream of its own.
inline PetscErrorCode create_block_toeplitz(BlockToeplitz &t, Mat *A) {
  constexpr std::size_t workspace_size = 32U << 20U;
  const std::size_t spectrum = sizeof(cufftDoubleComplex) * (t.steps + 1);
  PetscFunctionBeginUser;
  PetscCallCUDA(cudaStreamCreate(&t.stream));
  PetscCallCUDA(cudaMalloc(&t.padded_x, spectrum * t.inputs));
  PetscCallCUDA(cudaMemset(t.padded_x, 0, spectrum * t.inputs));
  PetscCallCUDA(cudaMalloc(&t.padded_y, spectrum * t.outputs));
  PetscCallCUDA(cudaMalloc(&t.x_hat, spectrum * t.inputs));
  PetscCallCUDA(cudaMalloc(&t.y_hat, spectrum * t.outputs));
  PetscCallCUDA(cudaMalloc(&t.blocks_hat, spectrum * t.inputs * t.outputs));
  PetscCallCUDA(cudaMalloc(&t.workspace, workspace_size));
  PetscCallCUBLAS(cublasCreate(&t.blas));
  PetscCallCUBLAS(cublasSetStream(t.blas, t.stream));
  PetscCallCUBLAS(cublasSetWorkspace(t.blas, t.workspace, workspace_size));  // After the stream, which resets it.
  PetscCall(plan_transform(t, t.inputs, CUFFT_D2Z, &t.forward));
  PetscCall(plan_transform(t, t.outputs, CUFFT_Z2D, &t.backward));
  PetscCall(transform_blocks(t));
  PetscCall(MatCreateShell(PETSC_COMM_SELF, t.steps * t.outputs, t.steps * t.inputs, PETSC_DETERMINE, PETSC_DETERMINE,
                           &t, A));
  PetscCall(MatShellSetVecType(*A, VECCUDA));
  PetscCall(set_multiply(*A, multiply_block_toeplitz));
  PetscFunctionReturn(PETSC_SUCCESS);
}

inline PetscErrorCode destroy_block_toeplitz(BlockToeplitz &t) {
  PetscFunctionBeginUser;
  PetscCallCUFFT(cufftDestroy(t.forward));
  PetscCallCUFFT(cufftDestroy(t.backward));
  PetscCallCUBLAS(cublasDestroy(t.blas));
  for (void *memory :
       std::initializer_list<void *>{t.padded_x, t.padded_y, t.x_hat, t.y_hat, t.blocks_hat, t.workspace}) {
    PetscCallCUDA(cudaFree(memory));
  }
  PetscCallCUDA(cudaStreamDestroy(t.stream));
  PetscFunctionReturn(PETSC_SUCCESS);
}
