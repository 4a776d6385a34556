#include <cuda_runtime_api.h>

#include "../stand_ins.hpp"

#define CALLER __builtin_return_address(0)
#define PASS_ON(name, ...) original<decltype(name)>(#name)(__VA_ARGS__)

#define ACQUIRE(name, handle, ...) noting_acquired(handle, CALLER, PASS_ON(name, handle, __VA_ARGS__))
#define ALLOCATE(...) must_fail(Resource::device_memory, CALLER) ? cudaErrorMemoryAllocation : ACQUIRE(__VA_ARGS__)
#define UNLESS_FAULTY(call) must_fail(Resource::graph, CALLER) ? cudaErrorUnknown : call

namespace {

template <class Handle>
cudaError_t noting_acquired(Handle *handle, const void *caller, cudaError_t status) {
  if (status == cudaSuccess) note_acquired(reinterpret_cast<std::uintptr_t>(*handle), caller);
  return status;
}

template <class Handle, class... Rest>
cudaError_t release(const char *name, Handle handle, Rest... rest) {
  note_released(reinterpret_cast<std::uintptr_t>(handle));
  return original<cudaError_t(Handle, Rest...)>(name)(handle, rest...);
}

}  // namespace

extern "C" {

cudaError_t cudaMalloc(void **block, size_t bytes) { return ALLOCATE(cudaMalloc, block, bytes); }
cudaError_t cudaMallocHost(void **block, size_t bytes) { return ALLOCATE(cudaMallocHost, block, bytes); }

cudaError_t cudaMallocFromPoolAsync(void **block, size_t bytes, cudaMemPool_t pool, cudaStream_t stream) {
  return ALLOCATE(cudaMallocFromPoolAsync, block, bytes, pool, stream);
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags) {
  return ACQUIRE(cudaStreamCreateWithFlags, stream, flags);
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags) {
  return ACQUIRE(cudaEventCreateWithFlags, event, flags);
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t *instance, cudaGraph_t graph, unsigned long long flags) {
  return UNLESS_FAULTY(ACQUIRE(cudaGraphInstantiate, instance, graph, flags));
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  return UNLESS_FAULTY(PASS_ON(cudaStreamBeginCapture, stream, mode));
}

cudaError_t cudaGraphCreate(cudaGraph_t *graph, unsigned flags) {
  return UNLESS_FAULTY(PASS_ON(cudaGraphCreate, graph, flags));
}

cudaError_t cudaFree(void *block) { return release(__func__, block); }
cudaError_t cudaFreeHost(void *block) { return release(__func__, block); }
cudaError_t cudaFreeAsync(void *block, cudaStream_t stream) { return release(__func__, block, stream); }
cudaError_t cudaStreamDestroy(cudaStream_t stream) { return release(__func__, stream); }
cudaError_t cudaEventDestroy(cudaEvent_t event) { return release(__func__, event); }
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t instance) { return release(__func__, instance); }
}
