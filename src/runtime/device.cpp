#include "runtime/device.hpp"

#include <cstdint>
#include <cstring>
#include <new>
#include <string>

#include "runtime/cuda.hpp"
#include "runtime/error.hpp"
#include "runtime/scoped.hpp"

#ifdef SHELLGRAPH_HAVE_CUDA
#include "runtime/cuda/staging.hpp"
#endif

namespace shellgraph {

Device::Device(Backend backend) : backend_(backend) {
  if (!is_gpu()) return;
  if (!gpu_available()) throw Error(Error::Kind::unsupported, "The graph and stream backends need a CUDA GPU");
#ifdef SHELLGRAPH_HAVE_CUDA
  stream_ = Stream(Stream::Kind::blocking);
  second_stream_ = Stream(Stream::Kind::blocking);
  int ordinal = 0;
  SG_CUDA(cudaGetDevice(&ordinal));
  const auto attribute = [&](cudaDeviceAttr name) {
    int value = 0;
    SG_CUDA(cudaDeviceGetAttribute(&value, name, ordinal));
    return value;
  };
  multiprocessors_ = attribute(cudaDevAttrMultiProcessorCount);
  overlaps_launches_ = attribute(cudaDevAttrComputeCapabilityMajor) >= 9;
  has_clusters_ = attribute(cudaDevAttrClusterLaunch) != 0;
  has_cooperative_grids_ = attribute(cudaDevAttrCooperativeLaunch) != 0 && attribute(cudaDevAttrMpsEnabled) == 0;
  shared_bytes_of_block_ = attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin);

  // Unlike cudaFree, a pool never waits for the GPU, so it works during the application's capture.
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location.type = cudaMemLocationTypeDevice;
  properties.location.id = ordinal;
  SG_CUDA(cudaMemPoolCreate(&pool_, &properties));
#endif
}

Device::~Device() {
#ifdef SHELLGRAPH_HAVE_CUDA
  if (is_gpu()) cudaStreamSynchronize(stream());  // A copy may still be reading pinned memory.
  for (const auto &block : spare_mapped_) cudaFreeHost(block.second);
  if (pool_) cudaMemPoolDestroy(pool_);
#endif
}

void Device::work_on(StreamView stream, const std::function<void()> &work) {
  const Scoped borrowed(borrowed_stream_, stream);
  work();
}

void Device::await_replay_on(StreamView callers) {
  if (callers == stream_.view()) return;
  if (!works_beside_replays()) Event().order(stream_.view(), second_stream_.view());
  Event().order(callers, stream_.view());
  only_awaits_replays_ = true;
}

void Device::beside_replays(const std::function<void()> &work) {
  if (!only_awaits_replays_ || is_idle(stream_.view())) return work();
  const auto join = [&] { Event().order(second_stream_.view(), stream_.view()); };
  try {
    work_on(second_stream_.view(), work);
  } catch (...) {
    join();
    throw;
  }
  join();
}

void Device::follow_replays() const {
  if (works_beside_replays()) Event().order(stream_.view(), second_stream_.view());
}

void *Device::try_to_allocate(Memory memory, std::size_t bytes) {
  if (bytes_in_use_ + bytes > limit_) return nullptr;
  return is_gpu() ? allocate_on_gpu(memory, bytes) : new (std::nothrow) char[bytes]();
}

void *Device::allocate(Memory memory, std::size_t bytes) {
  if (bytes == 0) return nullptr;
  void *pointer = try_to_allocate(memory, bytes);
  while (!pointer && on_shortage && on_shortage()) pointer = try_to_allocate(memory, bytes);
  if (!pointer && bytes_in_use_ + bytes > limit_)
    throw Error(Error::Kind::memory, "Out of memory under -shellgraph_memory_limit");
  if (!pointer) throw Error(Error::Kind::memory, "Out of memory for " + std::to_string(bytes) + " more bytes");
  bytes_in_use_ += bytes;
  keep_spare_memory_in_proportion();
  return pointer;
}

void Device::release(Memory memory, void *pointer, std::size_t bytes) noexcept {
  if (!pointer) return;
  bytes_in_use_ -= bytes;
  keep_spare_memory_in_proportion();
  if (is_gpu()) return release_on_gpu(memory, pointer, bytes);
  delete[] static_cast<char *>(pointer);
}

void Device::copy(void *to, const void *from, std::size_t bytes) const {
  start_copy(to, from, bytes, stream());
  wait();
}

void Device::upload(void *to, const void *from, std::size_t bytes) {
#ifdef SHELLGRAPH_HAVE_CUDA
  if (is_gpu() && bytes >= Staging::buffer_bytes / 4) {
    if (!staging_) staging_ = std::make_shared<Staging>();
    return staging_->upload(to, from, bytes, stream());
  }
#endif
  copy(to, from, bytes);
}

void Device::start_copy(void *to, const void *from, std::size_t bytes, [[maybe_unused]] StreamView stream) const {
  if (bytes == 0) return;
#ifdef SHELLGRAPH_HAVE_CUDA
  if (is_gpu()) return SG_CUDA(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream));
#endif
  std::memcpy(to, from, bytes);
}

#ifdef SHELLGRAPH_HAVE_CUDA

namespace {
std::size_t mapped_block_size(std::size_t bytes) {
  std::size_t size = 256;
  while (size < bytes) size *= 2;
  return size;
}
}  // namespace

// Getting memory from the driver takes longer than most kernels that use it, so a set-up's temporary arrays must find
// theirs in the pool the next time. CUDA still hands it over if another allocation of this process needs it.
void Device::keep_spare_memory_in_proportion() noexcept {
  constexpr std::uint64_t least = 64U << 20U;
  if (!pool_ || (pool_size_ >= least + 2 * bytes_in_use_ && pool_size_ <= least + 8 * bytes_in_use_)) return;
  pool_size_ = least + 4 * bytes_in_use_;
  const RelaxedCapture relaxed;
  cudaMemPoolSetAttribute(pool_, cudaMemPoolAttrReleaseThreshold, &pool_size_);
}

void *Device::allocate_on_gpu(Memory memory, std::size_t bytes) {
  void *pointer = nullptr;
  if (memory == Memory::device) {
    const cudaError_t status = cudaMallocFromPoolAsync(&pointer, bytes, pool_, stream());
    if (status == cudaErrorMemoryAllocation) {
      cudaGetLastError();
      return nullptr;
    }
    check_cuda(status, "cudaMallocFromPoolAsync");
    SG_CUDA(cudaMemsetAsync(pointer, 0, bytes, stream()));
    return pointer;
  }
  const auto spare = spare_mapped_.find(mapped_block_size(bytes));
  if (spare == spare_mapped_.end()) {
    SG_CUDA(cudaMallocHost(&pointer, mapped_block_size(bytes)));
  } else {
    follow_replays();
    wait();  // The last owner's kernels may still use it.
    pointer = spare->second;
    spare_mapped_.erase(spare);
  }
  return std::memset(pointer, 0, bytes);
}

void Device::release_on_gpu(Memory memory, void *pointer, std::size_t bytes) noexcept {
  if (memory == Memory::mapped) {
    unless_out_of_memory([&] { spare_mapped_.emplace(mapped_block_size(bytes), pointer); });
  } else {
    const RelaxedCapture relaxed;
    try {
      follow_replays();
    } catch (const std::exception &) {  // The GPU has failed, and the next call will report that.
      return;
    }
    cudaFreeAsync(pointer, stream());
  }
}

#else

void Device::keep_spare_memory_in_proportion() noexcept {}
void *Device::allocate_on_gpu(Memory /*memory*/, std::size_t /*bytes*/) { return nullptr; }
void Device::release_on_gpu(Memory /*memory*/, void * /*pointer*/, std::size_t /*bytes*/) noexcept {}

#endif

}  // namespace shellgraph
