#include "comm/team/download_server.hpp"

#include <semaphore.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <new>

#include "comm/together.hpp"
#include "runtime/cuda.hpp"

namespace shellgraph {
namespace {

void wait_for_post(sem_t &semaphore) {
  while (sem_wait(&semaphore) != 0 && errno == EINTR) {
  }
}

}  // namespace

// Each member sleeps on its own slot's semaphore, and the thread on the owner's. A request there ends the thread.
struct DownloadServer::Slot {
  sem_t wake_up;
  std::atomic<bool> has_request;
  bool has_failed;
  const char *from;
  std::size_t bytes;
  char data[1U << 19U];
};

DownloadServer::DownloadServer(MPI_Comm all, MPI_Comm team, DevicePtr device)
    : device_(std::move(device)),
      member_(rank_in(team)),
      members_(ranks_of(team)),
      segment_(all, team, *device_, members_ * sizeof(Slot)) {
  sem_init(&(new (&slot(member_)) Slot())->wake_up, 1, 0);
  expect_all_ranks(all);
  if (member_ > 0) return;
  int gpu = 0;
#ifdef SHELLGRAPH_HAVE_CUDA
  if (device_->is_gpu()) {
    SG_CUDA(cudaGetDevice(&gpu));
    stream_ = Stream(Stream::Kind::independent);
  }
#endif
  thread_ = std::thread([this, gpu] { answer_requests(gpu); });
}

DownloadServer::~DownloadServer() {
  if (!thread_.joinable()) return;
  slot(0).has_request = true;
  sem_post(&slot(0).wake_up);
  thread_.join();
}

DownloadServer::Slot &DownloadServer::slot(int member) const {
  return reinterpret_cast<Slot *>(segment_.data())[member];
}

void DownloadServer::answer_requests([[maybe_unused]] int gpu) const {
#ifdef SHELLGRAPH_HAVE_CUDA
  if (device_->is_gpu()) cudaSetDevice(gpu);  // If it fails, so do the copies.
#endif
  for (wait_for_post(slot(0).wake_up); !slot(0).has_request; wait_for_post(slot(0).wake_up)) {
    for (int member = 1; member < members_; ++member) {
      Slot &request = slot(member);
      if (!request.has_request.exchange(false)) continue;
      try {
        device_->start_copy(request.data, request.from, request.bytes, stream_.view());
        if (device_->is_gpu()) synchronize(stream_.view());
      } catch (const std::exception &) {
        request.has_failed = true;
      }
      sem_post(&request.wake_up);
    }
  }
}

void DownloadServer::download(void *to, const void *from, std::size_t bytes) const {
  Slot &own = slot(member_);
  for (std::size_t done = 0; done < bytes; done += own.bytes) {
    own.has_failed = false;
    own.from = static_cast<const char *>(from) + done;
    own.bytes = std::min(bytes - done, sizeof(own.data));
    own.has_request = true;
    sem_post(&slot(0).wake_up);
    wait_for_post(own.wake_up);
    if (own.has_failed) throw Error(Error::Kind::gpu, "The rank that has the GPU could not copy from it");
    std::memcpy(static_cast<char *>(to) + done, own.data, own.bytes);
  }
}

}  // namespace shellgraph
