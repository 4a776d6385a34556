#include "petsc/streams/gpu.hpp"

#include <dlfcn.h>

#include <future>
#include <system_error>

#include "runtime/cuda.hpp"
#include "runtime/stream.hpp"
#include "runtime/types.hpp"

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

namespace {

double attribute_of_gpu(cudaDeviceAttr name) {
  int ordinal = 0;
  int value = 0;
  SG_CUDA(cudaGetDevice(&ordinal));
  SG_CUDA(cudaDeviceGetAttribute(&value, name, ordinal));
  return value;
}

// A device may report zero for a property that it does not know.
double ratio_or_one(double reference, double own) { return own > 0 ? reference / own : 1; }

}  // namespace

void start_gpu_in_thread(int choice, int rank) {
  if (has_gpu_thread()) return;
  const auto start = [=] {
    const RelaxedCapture relaxed;  // Another thread's capture must not be disturbed.
    int gpus = 0;
    if (cudaGetDeviceCount(&gpus) != cudaSuccess || gpus == 0) return;
    if (cudaSetDevice(choice < 0 ? rank % gpus : choice) != cudaSuccess) return;
    if (cudaFree(nullptr) == cudaSuccess) start_nvml();  // Freeing nothing makes sure that the context exists.
  };
  try {
    gpu_thread() = std::async(std::launch::async, start);
  } catch (const std::system_error &) {  // Without a thread, CUDA starts at its first use.
  }
}

Slowdown slowdown_of_gpu() {
  constexpr double h100_memory_kilohertz = 2619e3, h100_bus_bits = 5120, h100_kilohertz = 1980e3,
                   h100_multiprocessors = 132, h100_cost_of_double = 2;
  const double clock = ratio_or_one(h100_kilohertz, attribute_of_gpu(cudaDevAttrClockRate));
  const double precision = sizeof(Real) == sizeof(float)
                               ? 1
                               : attribute_of_gpu(cudaDevAttrSingleToDoublePrecisionPerfRatio) / h100_cost_of_double;
  return {ratio_or_one(h100_memory_kilohertz * h100_bus_bits, attribute_of_gpu(cudaDevAttrMemoryClockRate) *
                                                                  attribute_of_gpu(cudaDevAttrGlobalMemoryBusWidth)),
          clock,
          clock * ratio_or_one(h100_multiprocessors, attribute_of_gpu(cudaDevAttrMultiProcessorCount)) *
              std::max(precision, 1.0)};
}

std::size_t memory_of_gpu() {
  std::size_t available = 0;
  std::size_t total = 0;
  SG_CUDA(cudaMemGetInfo(&available, &total));
  return total;
}

#else

void start_gpu_in_thread(int /*choice*/, int /*rank*/) {}
Slowdown slowdown_of_gpu() { return {}; }
std::size_t memory_of_gpu() { return 0; }

#endif

}  // namespace shellgraph
