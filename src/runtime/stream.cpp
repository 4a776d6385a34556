#include "runtime/stream.hpp"

#include <dlfcn.h>

#include <atomic>
#include <utility>

#include "runtime/cuda.hpp"

namespace shellgraph {

Stream::Stream(Stream &&other) noexcept : stream_(std::exchange(other.stream_, nullptr)) {}

Stream &Stream::operator=(Stream &&other) noexcept {
  std::swap(stream_, other.stream_);
  return *this;
}

#ifdef SHELLGRAPH_HAVE_CUDA

bool gpu_available() {
  static const bool available = [] {
    int count = 0;
    if (cudaGetDeviceCount(&count) != cudaSuccess) cudaGetLastError();
    return count > 0;
  }();
  return available;
}

Stream::Stream(Kind kind) {
  SG_CUDA(cudaStreamCreateWithFlags(&stream_, kind == Kind::blocking ? cudaStreamDefault : cudaStreamNonBlocking));
}

Stream::~Stream() {
  if (stream_) cudaStreamDestroy(stream_);
}

Event::~Event() {
  if (event_) cudaEventDestroy(event_);
}

void Event::record(StreamView stream) {
  if (!event_) SG_CUDA(cudaEventCreateWithFlags(&event_, cudaEventDisableTiming));
  SG_CUDA(cudaEventRecord(event_, stream));
}

void Event::wait() const {
  if (event_) SG_CUDA(cudaEventSynchronize(event_));
}

bool Event::reached() const { return !event_ || cudaEventQuery(event_) != cudaErrorNotReady; }

void Event::order(StreamView source, StreamView waiter) {
  if (source == waiter) return;
  record(source);
  SG_CUDA(cudaStreamWaitEvent(waiter, event_));
}

bool is_capturing(StreamView stream) {
  if (!stream) return false;
  cudaStreamCaptureStatus status{};
  SG_CUDA(cudaStreamIsCapturing(stream, &status));
  return status != cudaStreamCaptureStatusNone;
}

bool legacy_stream_is_barred() {
  cudaStreamCaptureStatus status{};
  if (cudaStreamIsCapturing(cudaStreamLegacy, &status) != cudaErrorStreamCaptureImplicit) return false;
  cudaGetLastError();
  return true;
}

bool is_idle(StreamView stream) { return cudaStreamQuery(stream) != cudaErrorNotReady; }

void synchronize(StreamView stream) {
  if (stream) SG_CUDA(cudaStreamSynchronize(stream));
}

void synchronize_gpu() { SG_CUDA(cudaDeviceSynchronize()); }

static std::atomic<bool> is_making_context = false;

bool make_cuda_context(int gpu) {
  is_making_context = true;
  const bool is_set = cudaSetDevice(gpu) == cudaSuccess;
  is_making_context = false;
  return is_set;
}

// This asks the driver, since any question to the runtime would make a context.
bool has_cuda_context() {
  static std::atomic<bool> was_found = false;
  if (was_found) return true;
  static void *const driver = dlopen("libcuda.so.1", RTLD_LAZY);
  if (!driver) return false;
  static auto *const current_context = reinterpret_cast<int (*)(void **)>(dlsym(driver, "cuCtxGetCurrent"));
  static auto *const primary_state =
      reinterpret_cast<int (*)(int, unsigned *, int *)>(dlsym(driver, "cuDevicePrimaryCtxGetState"));
  void *context = nullptr;
  if (!current_context || !primary_state || current_context(&context) != 0) return false;
  if (!context && is_making_context) return false;  // The question below would wait for that.
  unsigned flags = 0;
  int is_active = context ? 1 : 0;
  for (int gpu = 0; is_active == 0 && primary_state(gpu, &flags, &is_active) == 0;) ++gpu;
  if (is_active != 0) was_found = true;
  return is_active != 0;
}

void RelaxedCapture::exchange() {
  auto mode = mode_ < 0 ? cudaStreamCaptureModeRelaxed : static_cast<cudaStreamCaptureMode>(mode_);
  cudaThreadExchangeStreamCaptureMode(&mode);
  mode_ = mode;
}

#else

bool gpu_available() { return false; }
bool make_cuda_context(int /*gpu*/) { return false; }
bool has_cuda_context() { return false; }
Stream::Stream(Kind /*kind*/) {}
Stream::~Stream() = default;
Event::~Event() = default;
void Event::record(StreamView /*stream*/) {}
void Event::wait() const {}
bool Event::reached() const { return true; }
void Event::order(StreamView /*source*/, StreamView /*waiter*/) {}
bool is_capturing(StreamView /*stream*/) { return false; }
bool legacy_stream_is_barred() { return false; }
bool is_idle(StreamView /*stream*/) { return true; }
void synchronize(StreamView /*stream*/) {}
void synchronize_gpu() {}
void RelaxedCapture::exchange() {}

#endif

}  // namespace shellgraph
