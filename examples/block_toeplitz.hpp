// A block lower-triangular Toeplitz matrix, such as the map from the inputs of a time-invariant system to its
// outputs. It is applied by padding to a circulant: FFT, one small matrix product a frequency, inverse FFT.
#pragma once

#include <cufft.h>
#include <petscdevice_cuda.h>

#include <map>
#include <vector>

#include "parallel_for.hpp"

// The plans and arrays for some number of columns. Each array holds one time step or frequency after another.
struct ToeplitzWork {
  cufftHandle forward = 0, backward = 0;
  double *padded_x = nullptr, *padded_y = nullptr;
  cufftDoubleComplex *x_hat = nullptr, *y_hat = nullptr;
};

// Vectors hold one time step after another.
struct BlockToeplitz {
  int steps, inputs, outputs;
  cudaStream_t stream = nullptr;
  cublasHandle_t blas = nullptr;
  cufftDoubleComplex *blocks_hat = nullptr;
  void *workspace = nullptr;
  std::map<int, ToeplitzWork> work_by_width{};

  static double entry(int lag, int output, int input) {
    return PetscCosReal(0.3 * lag + output - 2.0 * input) / (1 + lag);
  }
  std::size_t bytes_of_spectrum() const { return sizeof(cufftDoubleComplex) * (steps + 1); }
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

inline PetscErrorCode make_work(const BlockToeplitz &t, int width, ToeplitzWork &work) {
  const std::size_t x_bytes = t.bytes_of_spectrum() * t.inputs * width,
                    y_bytes = t.bytes_of_spectrum() * t.outputs * width;
  PetscFunctionBeginUser;
  PetscCallCUDA(cudaMalloc(&work.padded_x, x_bytes));
  PetscCallCUDA(cudaMemsetAsync(work.padded_x, 0, x_bytes, t.stream));
  PetscCallCUDA(cudaMalloc(&work.padded_y, y_bytes));
  PetscCallCUDA(cudaMalloc(&work.x_hat, x_bytes));
  PetscCallCUDA(cudaMalloc(&work.y_hat, y_bytes));
  PetscCall(plan_transform(t, t.inputs * width, CUFFT_D2Z, &work.forward));
  PetscCall(plan_transform(t, t.outputs * width, CUFFT_Z2D, &work.backward));
  PetscFunctionReturn(PETSC_SUCCESS);
}

// A callback may allocate in its first call with a width.
inline PetscErrorCode apply_block_toeplitz(Mat A, int width, const double *x, double *y) {
  BlockToeplitz *t = nullptr;
  const cufftDoubleComplex one{1, 0}, zero{0, 0};
  PetscFunctionBeginUser;
  PetscCall(MatShellGetContext(A, &t));
  if (t->work_by_width.count(width) == 0) PetscCall(make_work(*t, width, t->work_by_width[width]));
  const ToeplitzWork work = t->work_by_width[width];
  const int steps = t->steps, inputs = t->inputs, outputs = t->outputs;
  parallel_for(t->stream, steps * inputs * width, [=] HOST_AND_DEVICE(int k) {
    work.padded_x[k] = x[(k / inputs % width * steps + k / inputs / width) * inputs + k % inputs];
  });
  PetscCallCUFFT(cufftExecD2Z(work.forward, work.padded_x, work.x_hat));
  PetscCallCUBLAS(cublasZgemmStridedBatched(
      t->blas, CUBLAS_OP_N, CUBLAS_OP_N, outputs, width, inputs, &one, t->blocks_hat, outputs, 1LL * outputs * inputs,
      work.x_hat, inputs, 1LL * inputs * width, &zero, work.y_hat, outputs, 1LL * outputs * width, steps + 1));
  PetscCallCUFFT(cufftExecZ2D(work.backward, work.y_hat, work.padded_y));
  parallel_for(t->stream, steps * outputs * width, [=] HOST_AND_DEVICE(int k) {
    y[(k / outputs % width * steps + k / outputs / width) * outputs + k % outputs] = work.padded_y[k];
  });
  PetscFunctionReturn(PETSC_SUCCESS);
}

inline PetscErrorCode multiply_block_toeplitz(Mat A, Vec x, Vec y) {
  const PetscScalar *in = nullptr;
  PetscScalar *out = nullptr;
  PetscFunctionBeginUser;
  PetscCall(VecCUDAGetArrayRead(x, &in));
  PetscCall(VecCUDAGetArrayWrite(y, &out));
  PetscCall(apply_block_toeplitz(A, 1, in, out));
  PetscCall(VecCUDARestoreArrayWrite(y, &out));
  PetscCall(VecCUDARestoreArrayRead(x, &in));
  PetscFunctionReturn(PETSC_SUCCESS);
}

inline PetscErrorCode multiply_toeplitz_panel(Mat A, Mat X, Mat Y) {
  const PetscScalar *in = nullptr;
  PetscScalar *out = nullptr;
  PetscInt width = 0;
  PetscFunctionBeginUser;
  PetscCall(MatGetSize(X, nullptr, &width));
  PetscCall(MatDenseCUDAGetArrayRead(X, &in));
  PetscCall(MatDenseCUDAGetArrayWrite(Y, &out));
  PetscCall(apply_block_toeplitz(A, static_cast<int>(width), in, out));
  PetscCall(MatDenseCUDARestoreArrayWrite(Y, &out));
  PetscCall(MatDenseCUDARestoreArrayRead(X, &in));
  PetscFunctionReturn(PETSC_SUCCESS);
}

// A plain shell that works on a stream of its own.
inline PetscErrorCode create_block_toeplitz(BlockToeplitz &t, Mat *A) {
  constexpr std::size_t workspace_size = 32U << 20U;
  PetscFunctionBeginUser;
  PetscCallCUDA(cudaStreamCreate(&t.stream));
  PetscCallCUDA(cudaMalloc(&t.blocks_hat, t.bytes_of_spectrum() * t.inputs * t.outputs));
  PetscCallCUDA(cudaMalloc(&t.workspace, workspace_size));
  PetscCallCUBLAS(cublasCreate(&t.blas));
  PetscCallCUBLAS(cublasSetStream(t.blas, t.stream));
  PetscCallCUBLAS(cublasSetWorkspace(t.blas, t.workspace, workspace_size));  // After the stream, which resets it.
  PetscCall(transform_blocks(t));
  PetscCall(MatCreateShell(PETSC_COMM_SELF, t.steps * t.outputs, t.steps * t.inputs, PETSC_DETERMINE, PETSC_DETERMINE,
                           &t, A));
  PetscCall(MatShellSetVecType(*A, VECCUDA));
  PetscCall(set_multiply(*A, multiply_block_toeplitz));
  PetscFunctionReturn(PETSC_SUCCESS);
}

inline PetscErrorCode destroy_block_toeplitz(BlockToeplitz &t) {
  PetscFunctionBeginUser;
  for (const auto &[width, work] : t.work_by_width) {
    PetscCallCUFFT(cufftDestroy(work.forward));
    PetscCallCUFFT(cufftDestroy(work.backward));
    for (void *memory : std::initializer_list<void *>{work.padded_x, work.padded_y, work.x_hat, work.y_hat})
      PetscCallCUDA(cudaFree(memory));
  }
  t.work_by_width.clear();
  PetscCallCUBLAS(cublasDestroy(t.blas));
  PetscCallCUDA(cudaFree(t.blocks_hat));
  PetscCallCUDA(cudaFree(t.workspace));
  PetscCallCUDA(cudaStreamDestroy(t.stream));
  PetscFunctionReturn(PETSC_SUCCESS);
}
