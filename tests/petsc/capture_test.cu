// What a callback may and may not do on a GPU, and the application's own graphs.
#include <petscdevice_cuda.h>
#include <petscdmda.h>

#include <algorithm>

#include "current_stream.hpp"
#include "shell.hpp"

#if defined(PETSC_USE_REAL_DOUBLE) && !defined(PETSC_USE_COMPLEX)
#include "block_toeplitz.hpp"
#define HAS_BLOCK_TOEPLITZ
#endif

namespace {

constexpr PetscInt size = 40;
constexpr bool is_complex = PetscDefined(USE_COMPLEX);
constexpr cudaDataType scalar_type =
    is_complex ? (is_single ? CUDA_C_32F : CUDA_C_64F) : (is_single ? CUDA_R_32F : CUDA_R_64F);

class Capture : public testing::Test {
 protected:
  void SetUp() override {
    if (!on_gpu() || world_size() > 1) GTEST_SKIP();
    OK(VecCreateSeqCUDA(PETSC_COMM_WORLD, size, weights.out()));
    OK(VecSetRandom(weights, nullptr));
    work = copy_of(weights);
  }

  void TearDown() override {
    if (!on_gpu()) return;
    EXPECT_EQ(current_stream(), nullptr);
    EXPECT_EQ(cudaGetLastError(), cudaSuccess);
  }

  static std::string state_of(Mat A) {
    return text_of([&](PetscViewer viewer) {
      OK(PetscViewerPushFormat(viewer, PETSC_VIEWER_ASCII_INFO));
      OK(MatView(A, viewer));
      return PetscViewerPopFormat(viewer);
    });
  }

  static void expect_captured(
      const TestShell::Multiply &multiply, const std::function<void()> &change = [] {}) {
    const TestShell shell(size, size, multiply);
    EXPECT_EQ(shell.expect_same_entries().host_steps, 0) << state_of(shell.ours);
    change();
    EXPECT_EQ(shell.expect_same_entries().host_steps, 0) << state_of(shell.ours);
  }

  static void expect_host_step(const TestShell::Multiply &multiply, const char *cause, cudaStream_t stream = nullptr) {
    const TestShell shell(size, size, multiply);
    if (stream) OK(MatShellGraphSetStream(shell.ours, stream));
    EXPECT_EQ(shell.expect_same_entries().host_steps, size);
    EXPECT_HAS(state_of(shell.ours), cause);
    EXPECT_HAS(text_of(ShellGraphView), cause);
  }

  Own<Vec> weights, work;
};

PetscErrorCode kernel(cudaStream_t stream, Vec x, Vec y) { return tridiagonal(stream, x, y, -1, 4, -2); }

TEST_F(Capture, VecOperations) {
  expect_captured(
      [&](cudaStream_t, Vec x, Vec y) {
        PetscCall(VecPointwiseMult(work, x, weights));
        PetscCall(VecCopy(x, y));
        PetscCall(VecScale(y, 3));
        return VecAXPY(y, 2, work);
      },
      [&] {
        OK(VecSetValue(weights, 3, 7, INSERT_VALUES)), OK(VecAssemblyBegin(weights)), OK(VecAssemblyEnd(weights));
      });
}

TEST_F(Capture, ZeroingAVectorWhoseNormIsCached) {
  OK(VecSet(work, 0));
  expect_captured(
      [&](cudaStream_t, Vec x, Vec y) {
        PetscCall(VecSet(work, 0));
        PetscCall(VecAXPY(work, 2, x));
        PetscCall(VecSet(y, 0));
        return VecAXPY(y, 1, work);
      },
      [&] { OK(VecSet(work, 0)); });
}

TEST_F(Capture, ASwappedBufferPatchesTheGraph) {
  Vec current = weights;
  const TestShell shell(size, size, [&](cudaStream_t, Vec x, Vec y) { return VecPointwiseMult(y, x, current); });
  shell.expect_same_entries();
  OK(VecShift(current = work, 1));
  const auto counts = shell.expect_same_entries();
  EXPECT_EQ(counts.updates, 1);
  EXPECT_EQ(counts.records + counts.host_steps, 0);
}

TEST_F(Capture, OtherMatrices) {
  Own<Mat> dense;
  Own<Mat> sparse;
  const TestShell inner(size, size, kernel);
  OK(MatComputeOperator(inner.plain, MATDENSECUDA, dense.out()));
  OK(MatComputeOperator(inner.plain, MATAIJCUSPARSE, sparse.out()));
  for (Mat B : {Mat(dense), Mat(sparse), Mat(inner.ours)}) {
    expect_captured([&](cudaStream_t, Vec x, Vec y) { return MatMult(B, x, y); }, [&] { OK(MatScale(B, 2)); });
  }
  expect_captured([&](cudaStream_t, Vec x, Vec y) { return MatMultTranspose(sparse, x, y); });
  expect_captured([&](cudaStream_t, Vec x, Vec y) { return MatMultAdd(sparse, x, x, y); });
}

TEST_F(Capture, TwoCallbacksWithLongVectorsAreCheckedAgainstEachOther) {
  const TestShell A(300000, 300000, kernel), P(300000, 300000, kernel);
  SolverPair(A.ours, "-pc_type mat -ksp_max_it 3", P.ours).expect_recorded(wavy_vector(A.ours));
}

TEST_F(Capture, ValuesFromTheHostReachPetscsOwnCopyOnTheGpu) {
  const auto A = Grid{300, 0.2}.matrix("aijcusparse"), twin = Grid{300, 0.2}.matrix("aijcusparse");
  const auto b = wavy_vector(A), x = copy_of(b), expected = copy_of(b);
  const SolverPair pair(A, "-pc_type jacobi -ksp_max_it 3");
  const ScopedOptions asked("-ksp_shellgraph");
  for (int step = 0; step < 4; ++step) {
    for (Mat matrix : {Mat{A}, Mat{twin}}) {
      for (MatType type : {MATSEQAIJ, MATSEQAIJCUSPARSE}) {
        if (step == 2) OK(MatConvert(matrix, type, MAT_INPLACE_MATRIX, &matrix));  // This drops the copy.
      }
      OK(MatSetValue(matrix, 5, 6, 1, ADD_VALUES));
      assemble(matrix);
    }
    const Counted counted;
    OK(KSPSolve(pair.ours, b, x));
    EXPECT_EQ(counted.since().solves, 1);
    OK(MatMult(twin, b, expected));
    OK(MatMult(A, b, x));
    EXPECT_LE(distance(x, expected), rounding);
  }
}

TEST_F(Capture, GlobalToLocalAndBack) {
  Own<DM> dm;
  Own<Vec> local;
  OK(DMDACreate1d(PETSC_COMM_WORLD, DM_BOUNDARY_PERIODIC, size, 1, 1, nullptr, dm.out()));
  OK(DMSetVecType(dm, VECCUDA));
  OK(DMSetUp(dm));
  OK(DMCreateLocalVector(dm, local.out()));
  OK(DMGlobalToLocal(dm, weights, INSERT_VALUES, local));  // Ties the DM to the legacy stream.
  expect_captured([&](cudaStream_t, Vec x, Vec y) {
    PetscCall(DMGlobalToLocal(dm, x, INSERT_VALUES, local));
    PetscCall(VecSet(y, 0));
    return DMLocalToGlobal(dm, local, ADD_VALUES, y);
  });
}

// y = x + (w, x) w, with the product kept on the device.
PetscErrorCode rank_one(cublasHandle_t handle, Vec weights, Vec work, Vec x, Vec y) {
  const PetscScalar *w = nullptr, *in = nullptr;
  PetscScalar *product = nullptr, *out = nullptr;
  PetscCall(VecCopy(x, y));
  PetscCall(VecCUDAGetArrayRead(weights, &w));
  PetscCall(VecCUDAGetArrayRead(x, &in));
  PetscCall(VecCUDAGetArray(work, &product));
  PetscCall(VecCUDAGetArray(y, &out));
  PetscCallCUBLAS(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE));
  const auto dot = is_complex ? cublasDotcEx : cublasDotEx;
  PetscCallCUBLAS(dot(handle, size, w, scalar_type, 1, in, scalar_type, 1, product, scalar_type, scalar_type));
  PetscCallCUBLAS(
      cublasAxpyEx(handle, size, product, scalar_type, w, scalar_type, 1, out, scalar_type, 1, scalar_type));
  PetscCallCUBLAS(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_HOST));
  PetscCall(VecCUDARestoreArray(y, &out));
  PetscCall(VecCUDARestoreArray(work, &product));
  PetscCall(VecCUDARestoreArrayRead(x, &in));
  return VecCUDARestoreArrayRead(weights, &w);
}

TEST_F(Capture, Cublas) {
  cublasHandle_t own = nullptr;
  void *workspace = nullptr;
  ASSERT_EQ(cublasCreate(&own), CUBLAS_STATUS_SUCCESS);
  ASSERT_EQ(cudaMalloc(&workspace, 1 << 22), cudaSuccess);
  for (const int variant : {0, 1, 2}) {
    const TestShell::Multiply multiply = [&](cudaStream_t stream, Vec x, Vec y) {
      cublasHandle_t handle = own;
      if (variant == 0) PetscCall(PetscCUBLASGetHandle(&handle));
      if (variant > 0) PetscCallCUBLAS(cublasSetStream(own, stream));
      if (variant == 2) PetscCallCUBLAS(cublasSetWorkspace(own, workspace, 1 << 22));
      return rank_one(handle, weights, work, x, y);
    };
    expect_captured(multiply);
    const TestShell shell(size, size, multiply);
    EXPECT_EQ(SolverPair(shell.ours, "-pc_type none -ksp_type cg").expect_agreement(wavy_vector(shell.ours)).host_steps,
              0);
  }
  cublasDestroy(own);
  cudaFree(workspace);
}

// Uses two arrays in turn as scratch, and frees each after its use or both at the end.
PetscErrorCode through_temporaries(cudaStream_t stream, Vec work, Vec x, Vec y, bool frees_early) {
  PetscScalar *first = nullptr, *second = nullptr;
  const auto pass_through = [&](PetscScalar **array, std::size_t spare, Vec from, Vec to) {
    cudaMallocAsync(array, (size + spare) * sizeof(PetscScalar), stream);
    OK(VecCUDAPlaceArray(work, *array));
    OK(kernel(stream, from, work));
    OK(kernel(stream, work, to));
    OK(VecCUDAResetArray(work));
  };
  pass_through(&first, 0, x, y);
  if (frees_early) cudaFreeAsync(first, stream);
  pass_through(&second, 1000, y, y);
  if (!frees_early) cudaFreeAsync(first, stream);
  PetscCallCUDA(cudaFreeAsync(second, stream));
  return PETSC_SUCCESS;
}

TEST_F(Capture, ACallbackWithTemporaryArraysStaysInTheLoop) {
  for (const bool frees_early : {false, true}) {
    const TestShell shell(size, size, [&](cudaStream_t stream, Vec x, Vec y) {
      return through_temporaries(stream, work, x, y, frees_early);
    });
    SolverPair pair(shell.ours, "-pc_type none -ksp_max_it 8");
    for (int solve = 0; solve < 3; ++solve) EXPECT_EQ(pair.expect_recorded(weights).launches, 1) << frees_early;
  }
}

TEST_F(Capture, ACallbackThatCopiesOutOfItsTemporaryArrayStaysInTheLoop) {
  const TestShell shell(size, size, [&](cudaStream_t stream, Vec x, Vec y) {
    constexpr std::size_t bytes = size * sizeof(PetscScalar);
    PetscScalar *array = nullptr, *out = nullptr;
    cudaMallocAsync(&array, 2 * bytes, stream);
    OK(VecCUDAPlaceArray(work, array + size));
    OK(kernel(stream, x, work));
    OK(VecCUDAResetArray(work));
    OK(VecCUDAGetArrayWrite(y, &out));
    cudaMemcpyAsync(array, array + size, bytes, cudaMemcpyDeviceToDevice, stream);
    cudaMemcpyAsync(out, array, bytes, cudaMemcpyDefault, stream);
    cudaFreeAsync(array, stream);
    return VecCUDARestoreArrayWrite(y, &out);
  });
  SolverPair pair(shell.ours, "-pc_type none -ksp_max_it 8");
  for (int solve = 0; solve < 3; ++solve) EXPECT_EQ(pair.expect_recorded(weights).launches, 1) << state_of(shell.ours);
}

TEST_F(Capture, Cusparse) {
  std::vector<int> indices(size + 1);
  for (int k = 0; k <= size; ++k) indices[k] = k;
  int *on_device = nullptr;
  void *buffer = nullptr;
  cusparseHandle_t handle = nullptr;
  cusparseSpMatDescr_t matrix = nullptr;
  PetscScalar *values = nullptr;
  cudaMalloc(&on_device, sizeof(int) * (size + 1));
  cudaMalloc(&buffer, 1 << 20);
  cudaMemcpy(on_device, indices.data(), sizeof(int) * (size + 1), cudaMemcpyDefault);
  OK(VecCUDAGetArray(weights, &values));
  cusparseCreate(&handle);
  cusparseCreateCsr(&matrix, size, size, size, on_device, on_device, values, CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I,
                    CUSPARSE_INDEX_BASE_ZERO, scalar_type);
  OK(VecCUDARestoreArray(weights, &values));
  expect_captured([&](cudaStream_t stream, Vec x, Vec y) {
    const PetscScalar one = 1, zero = 0, *in = nullptr;
    PetscScalar *out = nullptr;
    cusparseConstDnVecDescr_t from = nullptr;
    cusparseDnVecDescr_t to = nullptr;
    PetscCall(VecCUDAGetArrayRead(x, &in));
    PetscCall(VecCUDAGetArrayWrite(y, &out));
    cusparseCreateConstDnVec(&from, size, in, scalar_type);
    cusparseCreateDnVec(&to, size, out, scalar_type);
    cusparseSetStream(handle, stream);
    PetscCallCUSPARSE(cusparseSpMV(handle, CUSPARSE_OPERATION_NON_TRANSPOSE, &one, matrix, from, &zero, to, scalar_type,
                                   CUSPARSE_SPMV_ALG_DEFAULT, buffer));
    cusparseDestroyDnVec(from);
    cusparseDestroyDnVec(to);
    PetscCall(VecCUDARestoreArrayWrite(y, &out));
    return VecCUDARestoreArrayRead(x, &in);
  });
  cusparseDestroySpMat(matrix);
  cusparseDestroy(handle);
  cudaFree(on_device);
  cudaFree(buffer);
}

#ifdef HAS_BLOCK_TOEPLITZ
TEST_F(Capture, Cufft) {
  BlockToeplitz toeplitz{16, 3, 2};
  Own<Mat> A;
  Own<Mat> expected;
  Own<Mat> D;
  OK(create_block_toeplitz(toeplitz, A.out()));
  OK(MatComputeOperator(A, MATDENSE, expected.out()));
  OK(MatShellGraphSetStream(A, toeplitz.stream));
  const Counted counted;
  OK(MatShellGraphComputeOperator(A, MATDENSECUDA, D.out()));
  EXPECT_EQ(counted.since().host_steps, 0) << state_of(A);
  EXPECT_LT(distance(D, expected), 10 * rounding);
  OK(MatShellGraphSetBlockMultiply(A, multiply_toeplitz_panel));
  OK(MatZeroEntries(D));
  OK(MatShellGraphUpdateOperator(A, D));
  EXPECT_EQ(toeplitz.work_by_width.size(), 2U);
  EXPECT_LT(distance(D, expected), 10 * rounding);
  OK(destroy_block_toeplitz(toeplitz));
}
#endif

TEST_F(Capture, TheLegacyStreamIsCaught) {
  const auto on_legacy = [](cudaStream_t, Vec x, Vec y) { return kernel(cudaStreamLegacy, x, y); };
  expect_host_step(on_legacy, "uses the legacy stream");
  cudaStream_t independent = nullptr;
  cudaStreamCreateWithFlags(&independent, cudaStreamNonBlocking);
  expect_host_step(on_legacy, "replay differs", independent);
  const ScopedOptions canary("-shellgraph_diagnose_streams");
  expect_host_step(on_legacy, "uses the legacy stream", independent);
  cudaStreamDestroy(independent);
}

TEST_F(Capture, APrivateStreamIsCaught) {
  cudaStream_t hidden = nullptr;
  cudaStreamCreate(&hidden);
  expect_host_step([&](cudaStream_t, Vec x, Vec y) { return kernel(hidden, x, y); }, "another stream");
  cudaStreamDestroy(hidden);
}

TEST_F(Capture, HostWorkWaitsAndAllocationsAreCaught) {
  expect_host_step(
      [](cudaStream_t, Vec x, Vec y) {
        const PetscScalar *in = nullptr;
        PetscScalar *out = nullptr;
        PetscCall(VecGetArrayRead(x, &in));
        PetscCall(VecGetArrayWrite(y, &out));
        std::reverse_copy(in, in + size, out);
        PetscCall(VecRestoreArrayWrite(y, &out));
        return VecRestoreArrayRead(x, &in);
      },
      "works on the host");
  expect_host_step(
      [&](cudaStream_t, Vec x, Vec y) {
        PetscScalar product = 0;
        PetscCall(VecDot(x, weights, &product));
        return VecWAXPY(y, product, weights, x);
      },
      "calls VecDot");
  expect_host_step(
      [](cudaStream_t stream, Vec x, Vec y) {
        PetscCall(kernel(stream, x, y));
        PetscCallCUDA(cudaStreamSynchronize(stream));
        return PETSC_SUCCESS;
      },
      "waits for the device");
  expect_host_step(
      [](cudaStream_t stream, Vec x, Vec y) {
        void *scratch = nullptr;
        PetscCallCUDA(cudaMalloc(&scratch, 64));
        PetscCall(kernel(stream, x, y));
        PetscCallCUDA(cudaFree(scratch));
        return PETSC_SUCCESS;
      },
      "allocates");
}

TEST_F(Capture, APlainShellIsNeverProbedAndIsFenced) {
  cudaStream_t hidden = nullptr;
  cudaStreamCreateWithFlags(&hidden, cudaStreamNonBlocking);
  const TestShell shell(size, size, [&](cudaStream_t, Vec x, Vec y) {
    cudaStreamCaptureStatus status{};
    if (cudaStreamIsCapturing(cudaStreamLegacy, &status) != cudaSuccess || cudaDeviceSynchronize() != cudaSuccess)
      std::abort();
    return kernel(hidden, x, y);
  });
  const TestShell reference(size, size, kernel);
  Own<Mat> D;
  OK(MatShellGraphComputeOperator(shell.plain, MATDENSECUDA, D.out()));
  EXPECT_EQ(distance(D, reference.plain), 0);
  cudaStreamDestroy(hidden);
}

TEST_F(Capture, AResultTooLargeIsRefusedWithItsSize) {
  const TestShell shell(1 << 20, 1 << 20, kernel);
  Own<Mat> D;
  EXPECT_HAS(error_of([&] { return MatShellGraphComputeOperator(shell.ours, MATDENSECUDA, D.out()); }),
             "needs " + std::to_string(1024 * sizeof(PetscScalar)) + ".0 GiB");
}

class CallersGraph {
 public:
  CallersGraph(cudaStream_t stream, const std::function<void()> &work) : stream_(stream) {
    cudaGraph_t graph = nullptr;
    EXPECT_EQ(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), cudaSuccess);
    EXPECT_NO_THROW(work());
    if (cudaStreamEndCapture(stream, &graph) == cudaSuccess) {
      cudaGraphGetNodes(graph, nullptr, &nodes);
      EXPECT_EQ(cudaGraphInstantiate(&instance_, graph), cudaSuccess);
      cudaGraphDestroy(graph);
    }
    cudaGetLastError();
  }
  CallersGraph(const CallersGraph &) = delete;
  CallersGraph &operator=(const CallersGraph &) = delete;
  ~CallersGraph() {
    if (instance_) cudaGraphExecDestroy(instance_);
  }

  void launch() const {
    MPI_Barrier(PETSC_COMM_WORLD);
    EXPECT_EQ(cudaGraphLaunch(instance_, stream_), cudaSuccess);
    EXPECT_EQ(cudaStreamSynchronize(stream_), cudaSuccess);
  }

  std::size_t nodes = 0;

 private:
  cudaStream_t stream_;
  cudaGraphExec_t instance_ = nullptr;
};

TEST_F(Capture, AssemblyInTheCallersGraphFollowsDeviceDataAndOutlivesTheShell) {
  Own<Mat> D;
  auto shell = std::make_unique<TestShell>(size, size,
                                           [&](cudaStream_t, Vec x, Vec y) { return VecPointwiseMult(y, x, weights); });
  OK(VecShift(weights, 1));
  const CallersGraph graph(shell->stream(),
                           [&] { OK(MatShellGraphComputeOperator(shell->ours, MATDENSECUDA, D.out())); });
  EXPECT_LT(graph.nodes, 10U);
  EXPECT_HAS(text_of(ShellGraphView), "not verified");
  shell->ours = {};
  for (int k = 0; k < 3; ++k) {
    OK(VecScale(weights, 2));
    graph.launch();
    const PetscScalar *entries = nullptr, *expected = nullptr;
    OK(MatDenseGetArrayRead(D, &entries));
    OK(VecGetArrayRead(weights, &expected));
    for (PetscInt at = 0; at < size * size; ++at)
      EXPECT_EQ(entries[at], at % size == at / size ? expected[at % size] : PetscScalar(0));
    OK(VecRestoreArrayRead(weights, &expected));
    OK(MatDenseRestoreArrayRead(D, &entries));
  }
}

TEST_F(Capture, ACallbackWithAllocationNodesInTheCallersGraph) {
  const TestShell shell(size, size, [&](cudaStream_t, Vec x, Vec y) {
    cublasHandle_t handle = nullptr;
    PetscCall(PetscCUBLASGetHandle(&handle));
    return rank_one(handle, weights, work, x, y);
  });
  Own<Mat> D;
  OK(MatShellGraphSetUp(shell.ours));
  CallersGraph(shell.stream(), [&] { OK(MatShellGraphComputeOperator(shell.ours, MATDENSECUDA, D.out())); }).launch();
  EXPECT_LT(distance(D, shell.plain), 10 * rounding);
}

PetscErrorCode scale_panel(Mat /*A*/, Mat X, Mat Y) {
  const PetscScalar *in = nullptr;
  PetscScalar *out = nullptr;
  PetscInt width = 0;
  OK(MatGetSize(X, nullptr, &width));
  OK(MatDenseCUDAGetArrayRead(X, &in));
  OK(MatDenseCUDAGetArrayWrite(Y, &out));
  parallel_for(current_stream(), size * width, [=] HOST_AND_DEVICE(PetscInt k) { out[k] = PetscReal(3) * in[k]; });
  OK(MatDenseCUDARestoreArrayWrite(Y, &out));
  return MatDenseCUDARestoreArrayRead(X, &in);
}

TEST_F(Capture, PanelsInTheCallersGraph) {
  for (const bool has_block_multiply : {true, false}) {
    const TestShell shell(size, size,
                          [](cudaStream_t stream, Vec x, Vec y) { return tridiagonal(stream, x, y, 0, 3, 0); });
    Own<Mat> D;
    OK(has_block_multiply ? MatShellGraphSetBlockMultiply(shell.ours, scale_panel)
                          : MatShellGraphSetReentrant(shell.ours, PETSC_TRUE));
    if (!has_block_multiply) shell.expect_same_entries();
    CallersGraph(shell.stream(), [&] { OK(MatShellGraphComputeOperator(shell.ours, MATDENSECUDA, D.out())); }).launch();
    EXPECT_LT(distance(D, shell.plain), 10 * rounding);
    EXPECT_EQ(text_of(ShellGraphView).find("verified as re-entrant"), std::string::npos);
  }
  EXPECT_HAS(text_of(ShellGraphView), "in its block multiply: it was first captured inside");
}

TEST_F(Capture, ASolveInTheCallersGraph) {
  const TestShell shell(size, size, kernel);
  SolverPair pair(shell.ours, "-pc_type none");
  const auto x = copy_of(weights);
  OK(VecScale(weights, 2));
  OK(VecScale(x, 2));
  const CallersGraph graph(shell.stream(), [&] { OK(KSPShellGraphSolveAsync(pair.ours, weights, x, shell.stream())); });
  for (int k = 0; k < 2; ++k) {
    OK(VecShift(weights, 1));
    OK(KSPSolve(pair.stock, weights, work));
    graph.launch();
    OK(KSPShellGraphWait(pair.ours));
    KSPConvergedReason reason = KSP_CONVERGED_ITERATING;
    OK(KSPGetConvergedReason(pair.ours, &reason));
    EXPECT_EQ(reason, KSP_CONVERGED_RTOL);
    EXPECT_LT(distance(x, work), by_precision(1e-10, 1e-4));
  }
}

// Each launch adds to the diagonal, on the GPU and unknown to PETSc, and then solves.
void expect_graph_to_follow_values(const std::string &solver, const char *cause_of_error = nullptr) {
  SCOPED_TRACE(solver);
  Grid grid{20, 0.2};
  grid.block_size = solver.find("fieldsplit") == std::string::npos ? 1 : 2;
  const auto A = grid.matrix("aijcusparse"), twin = grid.matrix("aijcusparse");
  const auto b = wavy_vector(A), x = copy_of(b), expected = copy_of(b);
  for (Mat matrix : {Mat{A}, Mat{twin}}) set_variable_blocks(matrix, 4);
  SolverPair pair(A, solver);
  pair.expect_agreement(b);
  OK(KSPSetOperators(pair.stock, twin, twin));
  // GAMG's coarsening does not repeat exactly on a GPU, and stock's would start from other values.
  const bool has_stocks_preconditioner = solver.find("amg") == std::string::npos;
  const PetscInt *starts = nullptr, *columns = nullptr;
  PetscScalar *values = nullptr;
  OK(MatSeqAIJGetCSRAndMemType(A, &starts, &columns, &values, nullptr));
  cudaStream_t stream = nullptr;
  cudaStreamCreate(&stream);
  const auto shift = [=] HOST_AND_DEVICE(PetscInt row) {
    for (PetscInt at = starts[row]; at < starts[row + 1]; ++at) values[at] += columns[at] == row ? 0.25 : 0;
  };
  {
    const CallersGraph graph(stream, [&] {
      parallel_for(stream, 20 * 20, shift);
      OK(KSPShellGraphSolveAsync(pair.ours, b, x, stream));
    });
    for (int launch = 0; launch < 3; ++launch) {
      PetscInt iterations[2] = {};
      graph.launch();
      if (cause_of_error) {
        EXPECT_HAS(error_of([&] { return KSPShellGraphWait(pair.ours); }), cause_of_error);
        continue;
      }
      OK(KSPShellGraphWait(pair.ours));
      OK(MatShift(twin, 0.25));
      OK(KSPSolve(pair.stock, b, expected));
      OK(KSPGetIterationNumber(pair.ours, &iterations[0]));
      OK(KSPGetIterationNumber(pair.stock, &iterations[1]));
      EXPECT_LE(distance(x, expected), pair.tolerance);
      EXPECT_TRUE(!has_stocks_preconditioner || iterations[0] == iterations[1]);
    }
  }
  cudaStreamDestroy(stream);
}

TEST_F(Capture, ASolveInTheCallersGraphFollowsTheMatrixsValues) {
  const std::string split = "fieldsplit -pc_fieldsplit_block_size 2 -pc_fieldsplit_type ";
  const std::vector<std::string> types{"jacobi",
                                       "vpbjacobi",
                                       "sor",
                                       "ilu",
                                       "ilu -pc_factor_levels 1",
                                       "bjacobi",
                                       "bjacobi -pc_bjacobi_blocks 3",
                                       "asm",
                                       "asm -pc_asm_local_blocks 3",
                                       split + "additive",
                                       split + "multiplicative",
                                       split + "symmetric_multiplicative",
                                       split + "schur -fieldsplit_0_ksp_type preonly -fieldsplit_1_ksp_type preonly"};
  for (const std::string &pc : types) {
    expect_graph_to_follow_values("-pc_type " + pc);
    expect_graph_to_follow_values("-ksp_type preonly -pc_type " + pc);
  }
  const std::string gamg = "-pc_type gamg -pc_gamg_reuse_interpolation -pc_gamg_coarse_eq_limit 30 -ksp_rtol ";
  expect_graph_to_follow_values(gamg + (is_single ? "1e-5" : "1e-10") + " -pc_gamg_recompute_esteig 0");
}

// With one cycle for a solve, any level that had kept its old values would change the result.
void expect_graph_to_renew_levels(const std::string &multigrid) {
  SCOPED_TRACE(multigrid);
  const auto A = Grid{40}.matrix("aijcusparse");
  const auto b = wavy_vector(A), x = copy_of(b), expected = copy_of(b);
  const ScopedOptions options("-ksp_shellgraph " + multigrid);
  const SolverPair pair(A, "-ksp_type preonly");
  OK(KSPShellGraphSolveAsync(pair.ours, b, expected, nullptr));
  OK(KSPShellGraphWait(pair.ours));
  PetscInt levels = 0;
  OK(PCMGGetLevels(pc_of(pair.ours), &levels));
  ASSERT_GE(levels, 3);
  const PetscInt *starts = nullptr, *columns = nullptr;
  PetscScalar *values = nullptr;
  OK(MatSeqAIJGetCSRAndMemType(A, &starts, &columns, &values, nullptr));
  const auto double_row = [=] HOST_AND_DEVICE(PetscInt row) {
    for (PetscInt at = starts[row]; at < starts[row + 1]; ++at) values[at] += values[at];
  };
  cudaStream_t stream = nullptr;
  cudaStreamCreate(&stream);
  {
    const CallersGraph graph(stream, [&] {
      parallel_for(stream, 40 * 40, double_row);
      OK(KSPShellGraphSolveAsync(pair.ours, b, x, stream));
    });
    for (int launch = 0; launch < 2; ++launch) {
      graph.launch();
      OK(KSPShellGraphWait(pair.ours));
      OK(VecScale(expected, 0.5));
      EXPECT_LE(distance(x, expected), pair.tolerance);
    }
  }
  cudaStreamDestroy(stream);
  // The host has only ever seen the first values, yet the levels must go back to them.
  OK(MatScale(A, 0.25));
  OK(VecScale(expected, 4));
  OK(KSPShellGraphSolveAsync(pair.ours, b, x, nullptr));
  OK(KSPShellGraphWait(pair.ours));
  EXPECT_LE(distance(x, expected), pair.tolerance);
}

TEST_F(Capture, ThePluginsMultigridIsRenewedInTheCallersGraph) {
  const std::string classical = "-pc_type shellgraphamg", aggregation = "-pc_type gamg -pc_gamg_type shellgraph";
  const std::string fixed_aggregation = aggregation + " -pc_gamg_reuse_interpolation -pc_gamg_recompute_esteig 0";
  for (const std::string &multigrid : {classical, fixed_aggregation}) {
    expect_graph_to_renew_levels(multigrid);
    expect_graph_to_renew_levels(multigrid + " -mg_levels_ksp_type richardson -mg_levels_pc_type sor");
    expect_graph_to_follow_values(multigrid + (is_single ? " -ksp_rtol 1e-5" : " -ksp_rtol 1e-10"));
    expect_graph_to_follow_values(multigrid + " -mg_coarse_pc_type svd", "mg_coarse_");
  }
  expect_graph_to_follow_values(aggregation + " -pc_gamg_reuse_interpolation", "Chebyshev's estimates");
}

bool has_capturable_cudss() {
  const auto A = Grid{3}.matrix(MATAIJ);
  const SolverPair pair(A, "-pc_type lu -pc_factor_mat_solver_type shellgraph");
  OK(KSPSetUp(pair.ours));
  return view_of(pair.ours).find("cuDSS 1") != std::string::npos;
}

TEST_F(Capture, TheDirectSolverFailsInTheCallersGraphWhileTheMatrixIsSingular) {
  if (!has_capturable_cudss()) GTEST_SKIP() << "cuDSS 1 was not found";
  for (const std::string solver : {"-ksp_type preonly -pc_type lu -shellgraph_direct 1",
                                   "-ksp_type gmres -pc_type lu -pc_factor_mat_solver_type shellgraph"}) {
    SCOPED_TRACE(solver);
    const auto A = Grid{20, 0.2}.matrix("aijcusparse");
    const auto b = wavy_vector(A), x = copy_of(b), expected = copy_of(b);
    SolverPair pair(A, solver);
    pair.expect_agreement(b);
    OK(KSPSolve(pair.stock, b, expected));
    const PetscInt *starts = nullptr, *columns = nullptr;
    PetscScalar *values = nullptr, first_row[3];
    OK(MatSeqAIJGetCSRAndMemType(A, &starts, &columns, &values, nullptr));
    cudaMemcpy(first_row, values, sizeof(first_row), cudaMemcpyDefault);
    cudaStream_t stream = nullptr;
    cudaStreamCreate(&stream);
    {
      const CallersGraph graph(stream, [&] { OK(KSPShellGraphSolveAsync(pair.ours, b, x, stream)); });
      cudaMemset(values, 0, sizeof(first_row));
      graph.launch();
      cudaMemcpy(values, first_row, sizeof(first_row), cudaMemcpyDefault);
      graph.launch();
      OK(KSPShellGraphWait(pair.ours));
      EXPECT_EQ(reason_of(pair.ours), KSP_DIVERGED_PC_FAILED);
      graph.launch();
      OK(KSPShellGraphWait(pair.ours));
      EXPECT_GT(reason_of(pair.ours), 0);
      EXPECT_LE(distance(x, expected), pair.tolerance);
    }
    cudaStreamDestroy(stream);
  }
}

TEST_F(Capture, TheDirectSolverFactorsInTheCallersGraph) {
  if (!has_capturable_cudss()) GTEST_SKIP() << "cuDSS 1 was not found";
  for (const std::string method : {"-ksp_type preonly", "-ksp_type gmres"}) {
    expect_graph_to_follow_values(method + " -pc_type lu -pc_factor_mat_solver_type shellgraph");
    expect_graph_to_follow_values(method + " -pc_type lu -shellgraph_direct 1");
  }
  expect_graph_to_follow_values("-pc_type asm -sub_pc_type lu -shellgraph_direct 1");
}

TEST_F(Capture, WhatTheCallersGraphCannotRenewIsAnErrorOnceItChanges) {
  expect_graph_to_follow_values("-pc_type lu", "PC lu");
  expect_graph_to_follow_values("-pc_type asm -sub_pc_type lu", "its set-up needs the host");
  expect_graph_to_follow_values("-pc_type gamg -pc_gamg_reuse_interpolation", "Chebyshev's estimates");

  const auto A = Grid{20, 0.2}.matrix(MATAIJ);
  OK(MatSetVecType(A, VECCUDA));
  const auto b = wavy_vector(A), x = copy_of(b), expected = copy_of(b);
  SolverPair pair(A, "-pc_type jacobi");
  pair.expect_recorded(b);
  cudaStream_t stream = nullptr;
  cudaStreamCreate(&stream);
  {
    const CallersGraph graph(stream, [&] { OK(KSPShellGraphSolveAsync(pair.ours, b, x, stream)); });
    const auto launch_and_wait = [&] {
      graph.launch();
      return KSPShellGraphWait(pair.ours);
    };
    assemble(A);  // The values are the same.
    OK(launch_and_wait());
    OK(MatShift(A, 1));
    EXPECT_HAS(error_of(launch_and_wait), "Mat seqaij");
    pair.expect_recorded(b);  // A solve call brings the new values to the GPU.
    OK(launch_and_wait());
    OK(KSPSolve(pair.stock, b, expected));
    EXPECT_LE(distance(x, expected), pair.tolerance);
  }
  cudaStreamDestroy(stream);
}

TEST_F(Capture, AFailureInTheCallersGraphIsNotHiddenByALaterSuccess) {
  const TestShell shell(size, size, kernel);
  const SolverPair pair(shell.ours, "-pc_type none");
  const auto x = copy_of(weights);
  const auto bad = copy_of(weights);
  OK(VecShift(bad, PetscReal(NAN)));
  OK(KSPShellGraphSolveAsync(pair.ours, weights, x, shell.stream()));
  OK(KSPShellGraphWait(pair.ours));
  const CallersGraph graph(shell.stream(), [&] {
    for (Vec b : {Vec(bad), Vec(weights)}) OK(KSPShellGraphSolveAsync(pair.ours, b, x, shell.stream()));
  });
  graph.launch();
  OK(VecCopy(weights, bad));
  graph.launch();
  OK(KSPShellGraphWait(pair.ours));
  EXPECT_EQ(reason_of(pair.ours), KSP_DIVERGED_NANORINF);
  graph.launch();
  OK(KSPShellGraphWait(pair.ours));
  EXPECT_EQ(reason_of(pair.ours), KSP_CONVERGED_RTOL);
  OK(VecShift(bad, PetscReal(NAN)));
  OK(KSPSetErrorIfNotConverged(pair.ours, PETSC_TRUE));
  graph.launch();
  EXPECT_HAS(error_of([&] { return KSPShellGraphWait(pair.ours); }), "DIVERGED_NANORINF");
}

TEST_F(Capture, WhatCannotBeInTheCallersGraphIsAnError) {
  const TestShell bad(size, size, [](cudaStream_t, Vec x, Vec y) { return kernel(cudaStreamLegacy, x, y); });
  const SolverPair pair(bad.ours, "-pc_type none -ksp_initial_guess_nonzero");
  Own<Mat> D;
  OK(MatShellGraphSetUp(bad.ours));
  OK(KSPSetUp(pair.ours));
  const CallersGraph graph(bad.stream(), [&] {
    EXPECT_HAS(error_of([&] { return MatShellGraphComputeOperator(bad.ours, MATDENSECUDA, D.out()); }),
               "legacy stream");
    EXPECT_HAS(error_of([&] { return KSPSolve(pair.ours, weights, work); }), "KSPShellGraphSolveAsync");
  });
}

struct DoNothing {
  HOST_AND_DEVICE void operator()(PetscInt /*index*/) const {}
};

TEST_F(Capture, KspSolveIsRefusedBeforeItSpoilsTheCapture) {
  const auto A = Grid{}.matrix("aijcusparse");
  const auto b = wavy_vector(A), x = copy_of(b);
  const ScopedOptions asked("-ksp_shellgraph");
  const SolverPair pair(A, "-pc_type jacobi");
  cudaStream_t stream = nullptr;
  cudaStreamCreate(&stream);
  for (int round = 0; round < 3; ++round) {  // Before the set-up, after a solve, and with the application's callback.
    if (round == 2) {
      OK(KSPSetPreSolve(
          pair.ours, [](KSP, Vec, Vec, void *calls) { return ++*static_cast<int *>(calls), PETSC_SUCCESS; }, &round));
      OK(KSPSolve(pair.ours, b, x));
      EXPECT_EQ(round, 3);
    }
    const CallersGraph graph(stream, [&] {
      EXPECT_HAS(error_of([&] { return KSPSolve(pair.ours, b, x); }), "KSPShellGraphSolveAsync");
      parallel_for(stream, 1, DoNothing());
    });
    EXPECT_EQ(graph.nodes, 1U) << round;
    OK(KSPSolve(pair.ours, b, x));
    EXPECT_EQ(reason_of(pair.ours), KSP_CONVERGED_RTOL);
  }
  cudaStreamDestroy(stream);
}

TEST_F(Capture, StockAssemblyFailsInACapture) {
  const TestShell shell(size, size, kernel);
  Mat D = nullptr;
  const CallersGraph graph(shell.stream(), [&] {
    EXPECT_HAS(error_of([&] { return MatComputeOperator(shell.plain, MATDENSECUDA, &D); }), "Capture");
  });
}

PetscErrorCode local_kernel(Mat A, Vec x, Vec y) {
  cudaStream_t stream = nullptr;
  Vec weights = nullptr;
  PetscCall(MatShellGraphGetStream(A, &stream));
  PetscCall(MatShellGetContext(A, &weights));
  PetscCall(kernel(stream, x, y));
  return VecPointwiseMult(y, y, weights);
}

// A matrix-free operator on a line of points, with weights on the device.
class CallersGraphAcrossRanks : public testing::Test {
 protected:
  void SetUp() override {
    char transport[8] = "";
    OK(PetscOptionsGetString(nullptr, nullptr, "-shellgraph_transport", transport, sizeof(transport), nullptr));
    if (!on_gpu() || (world_size() > 1 && transport != std::string("peer"))) GTEST_SKIP();
    OK(DMDACreate1d(PETSC_COMM_WORLD, DM_BOUNDARY_NONE, 10 * world_size(), 1, 1, nullptr, dm.out()));
    OK(DMSetUp(dm));
    OK(DMSetVecType(dm, VECCUDA));
    OK(DMCreateLocalVector(dm, weights.out()));
    OK(VecSetRandom(weights, nullptr));
    OK(MatCreateShellGraph(PETSC_COMM_WORLD, 10, 10, PETSC_DETERMINE, PETSC_DETERMINE, weights.object(), A.out()));
    OK(MatShellGraphSetLocalOperation(A, dm, local_kernel));
    OK(MatShellGraphGetStream(A, &stream));
    OK(MatShellGraphSetUp(A));
  }

  // Each launch must follow the device's data, and PETSc must drop what it had made of the values before.
  void expect_follows(const CallersGraph &graph) const {
    Own<Mat> expected;
    const auto x = wavy_vector(A);
    const auto product = copy_of(x);
    const auto expected_product = copy_of(x);
    for (int launch = 0; launch < 3; ++launch) {
      OK(VecShift(weights, 1));
      graph.launch();
      OK(MatComputeOperator(A, MATDENSE, expected.out()));
      EXPECT_LT(distance(result, expected), rounding);
      OK(MatMult(result, x, product));
      OK(MatMult(expected, x, expected_product));
      EXPECT_LT(distance(product, expected_product), 10 * rounding);
    }
  }

  Own<DM> dm;
  Own<Vec> weights;
  Own<Mat> A, result;
  cudaStream_t stream = nullptr;
};

TEST_F(CallersGraphAcrossRanks, DenseAssembly) {
  const CallersGraph graph(stream, [&] { OK(MatShellGraphComputeOperator(A, MATDENSECUDA, result.out())); });
  expect_follows(graph);
}

TEST_F(CallersGraphAcrossRanks, ColouredRefill) {
  OK(MatShellGraphComputeOperatorColoredDM(A, dm, result.out()));
  expect_follows({stream, [&] { OK(MatShellGraphUpdateOperator(A, result)); }});
}

TEST_F(CallersGraphAcrossRanks, ColouredFirstCall) {
  const CallersGraph graph(stream, [&] { OK(MatShellGraphComputeOperatorColoredDM(A, dm, result.out())); });
  expect_follows(graph);
}

}  // namespace
