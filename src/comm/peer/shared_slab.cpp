#include "comm/peer/shared_slab.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <map>
#include <random>
#include <string>

#include "runtime/cuda.hpp"
#include "runtime/error.hpp"

namespace shellgraph {

#ifdef SHELLGRAPH_HAVE_CUDA
namespace {

// CUDA forbids freeing a slab that another process still maps, and ranks drop theirs at different times. So slabs are
// kept for the life of the process, and reused by size.
std::multimap<std::size_t, void *> &spare_gpu_slabs() {
  static auto *instance = new std::multimap<std::size_t, void *>;
  return *instance;
}

}  // namespace
#endif

SharedSlab::SharedSlab(const Device &device, std::size_t size) : on_gpu_(device.is_gpu()), is_owner_(true) {
  handle_.size = size;
#ifdef SHELLGRAPH_HAVE_CUDA
  if (on_gpu_) {
    auto spare = spare_gpu_slabs().find(size);
    if (spare == spare_gpu_slabs().end()) {
      SG_CUDA(cudaMalloc(&data_, size));
      spare = spare_gpu_slabs().emplace(size, data_);
    }
    cudaIpcMemHandle_t ipc{};
    static_assert(sizeof(ipc) == sizeof(handle_.bytes));
    SG_CUDA(cudaIpcGetMemHandle(&ipc, data_ = spare->second));
    spare_gpu_slabs().erase(spare);
    std::memcpy(handle_.bytes.data(), &ipc, sizeof(ipc));
    return;
  }
#endif
  std::snprintf(handle_.bytes.data(), handle_.bytes.size(), "/shellgraph-%d-%x", getpid(), std::random_device()());
  map_on_host(O_CREAT | O_EXCL);
}

SharedSlab::SharedSlab(const Device &device, const Handle &handle)
    : on_gpu_(device.is_gpu()), is_owner_(false), handle_(handle) {
#ifdef SHELLGRAPH_HAVE_CUDA
  if (on_gpu_) {
    cudaIpcMemHandle_t ipc{};
    std::memcpy(&ipc, handle.bytes.data(), sizeof(ipc));
    SG_CUDA(cudaIpcOpenMemHandle(&data_, ipc, cudaIpcMemLazyEnablePeerAccess));
    return;
  }
#endif
  map_on_host(0);
}

void SharedSlab::map_on_host(int flags) {
  const int file = shm_open(handle_.bytes.data(), O_RDWR | flags, S_IRUSR | S_IWUSR);
  const bool sized = file >= 0 && (!is_owner_ || ftruncate(file, static_cast<off_t>(handle_.size)) == 0);
  data_ = sized ? mmap(nullptr, handle_.size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0) : MAP_FAILED;
  const int cause = errno;
  if (file >= 0) close(file);
  if (data_ != MAP_FAILED) return;
  if (file >= 0) withdraw_handle();
  throw Error(Error::Kind::memory, std::string("Cannot map shared memory: ") + std::strerror(cause));
}

void SharedSlab::withdraw_handle() const {
  if (is_owner_ && !on_gpu_) shm_unlink(handle_.bytes.data());
}

SharedSlab::~SharedSlab() {
#ifdef SHELLGRAPH_HAVE_CUDA
  if (on_gpu_) {
    const RelaxedCapture relaxed;
    if (!is_owner_) cudaIpcCloseMemHandle(data_);
    if (is_owner_ && is_reusable_) unless_out_of_memory([&] { spare_gpu_slabs().emplace(handle_.size, data_); });
    return;
  }
#endif
  withdraw_handle();
  munmap(data_, handle_.size);
}

}  // namespace shellgraph
