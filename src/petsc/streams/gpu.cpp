#include "petsc/streams/gpu.hpp"

#include <dlfcn.h>

#include <future>
#include <system_error>

#include "runtime/cuda.hpp"
#include "runtime/stream.hpp"

namespace shellgraph {
namespace {

// Its destructor waits for the thread, so a program may also end without PetscFinalize().
std::future<void> &gpu_thread() {
  static std::future<void> thread;
  return thread;
}

}  // namespace

bool has_gpu_thread() { return gpu_thread().valid(); }

void join_gpu_thread() {
  if (has_gpu_thread()) gpu_thread().wait();
}

void start_nvml() {
  if (void *start = dlsym(RTLD_DEFAULT, "nvmlInit_v2")) reinterpret_cast<int (*)()>(start)();
}

#ifdef SHELLGRAPH_HAVE_CUDA

void start_gpu_in_thread(int choice, int rank) {
  if (has_gpu_thread()) return;
  const auto start = [=] {
    int gpus = 0;
    if (cudaGetDeviceCount(&gpus) != cudaSuccess || gpus == 0) return;
    if (!make_cuda_context(choice < 0 ? rank % gpus : choice)) return;
    const RelaxedCapture relaxed;                        // Another thread's capture must not be disturbed.
    if (cudaFree(nullptr) == cudaSuccess) start_nvml();  // Freeing nothing makes sure that the context exists.
  };
  try {
    gpu_thread() = std::async(std::launch::async, start);
  } catch (const std::system_error &) {  // Without a thread, CUDA starts at its first use.
  }
}

std::size_t memory_of_gpu() {
  std::size_t available = 0;
  std::size_t total = 0;
  SG_CUDA(cudaMemGetInfo(&available, &total));
  return total;
}

#else

void start_gpu_in_thread(int /*choice*/, int /*rank*/) {}
std::size_t memory_of_gpu() { return 0; }

#endif

}  // namespace shellgraph
