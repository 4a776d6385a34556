// Makes each of the plugin's captures and instantiations fail in turn, by standing in for CUDA's functions.
#include <dlfcn.h>
#include <petscdevice_cuda.h>

#include "shell.hpp"

namespace {

int calls_until_fault = -1;

template <class Function>
Function *original(const char *name) {
  return reinterpret_cast<Function *>(dlsym(RTLD_NEXT, name));
}

bool is_faulty() { return calls_until_fault >= 0 && calls_until_fault-- == 0; }

}  // namespace

#define SG_STAND_IN(name, ...) is_faulty() ? cudaErrorUnknown : original<decltype(name)>(#name)(__VA_ARGS__)

extern "C" cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  return SG_STAND_IN(cudaStreamBeginCapture, stream, mode);
}

extern "C" cudaError_t cudaStreamBeginCaptureToGraph(cudaStream_t stream, cudaGraph_t graph,
                                                     const cudaGraphNode_t *nodes, const cudaGraphEdgeData *edges,
                                                     size_t count, cudaStreamCaptureMode mode) {
  return SG_STAND_IN(cudaStreamBeginCaptureToGraph, stream, graph, nodes, edges, count, mode);
}

extern "C" cudaError_t cudaGraphInstantiate(cudaGraphExec_t *instance, cudaGraph_t graph, unsigned long long flags) {
  using Function = cudaError_t(cudaGraphExec_t *, cudaGraph_t, unsigned long long);
  return is_faulty() ? cudaErrorUnknown : original<Function>("cudaGraphInstantiate")(instance, graph, flags);
}

TEST(Faults, EachCaptureAndInstantiationOnOneRank) {
  if (!on_gpu()) GTEST_SKIP();
  int fault = 0;
  for (int was_reached = 1; was_reached != 0; ++fault) {
    const TestShell shell(20, 20,
                          [](cudaStream_t stream, Vec x, Vec y) { return tridiagonal(stream, x, y, -1, 4, -2); });
    const auto b = wavy_vector(shell.ours);
    SolverPair pair(shell.ours, "-pc_type none -ksp_gmres_restart 5");
    {
      const ScopedOptions asked("-ksp_shellgraph");
      calls_until_fault = world_rank() == 0 ? fault : -1;
      error_of([&] { return KSPSolve(pair.ours, copy_of(b), copy_of(b)); });  // An error or a host step.
      was_reached = std::exchange(calls_until_fault, -1) < 0 ? 1 : 0;
      MPI_Bcast(&was_reached, 1, MPI_INT, 0, PETSC_COMM_WORLD);
    }
    cudaStreamCaptureStatus status{};
    EXPECT_EQ(cudaStreamIsCapturing(shell.stream(), &status), cudaSuccess);
    EXPECT_EQ(status, cudaStreamCaptureStatusNone);
    EXPECT_EQ(PetscDefaultCudaStream, nullptr);
    EXPECT_EQ(pair.expect_agreement(b).solves, 1) << fault;
  }
  EXPECT_GT(fault, 3);
}
