#include "runtime/cuda/staging.hpp"

#include <sched.h>

#include <algorithm>
#include <cstring>
#include <future>
#include <vector>

#include "runtime/types.hpp"

namespace shellgraph {
namespace {

// A launcher that binds each rank to a core makes this 1.
std::size_t usable_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof(cores), &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

}  // namespace

Staging::Lane::Lane() {
  void *pinned = nullptr;
  SG_CUDA(cudaMallocHost(&pinned, 2 * buffer_bytes));
  buffers.reset(static_cast<char *>(pinned));
}

void Staging::Lane::upload(char *to, const char *from, std::size_t bytes, StreamView stream) {
  for (std::size_t at = 0, turn = 0; at < bytes; at += buffer_bytes, turn = 1 - turn) {
    char *buffer = buffers.get() + turn * buffer_bytes;
    const std::size_t count = std::min(buffer_bytes, bytes - at);
    has_left[turn].wait();
    std::memcpy(buffer, from + at, count);
    SG_CUDA(cudaMemcpyAsync(to + at, buffer, count, cudaMemcpyHostToDevice, stream));
    has_left[turn].record(stream);
  }
}

void Staging::upload(void *to, const void *from, std::size_t bytes, StreamView stream) {
  constexpr std::size_t most_lanes = 4, bytes_worth_a_thread = 4 * buffer_bytes;
  const std::size_t count =
      std::clamp<std::size_t>(bytes / bytes_worth_a_thread, 1, std::min(most_lanes, usable_cores()));
  while (lanes_.size() < count) lanes_.emplace_back();
  const std::size_t share = divide_up(bytes, count * buffer_bytes) * buffer_bytes;
  int gpu = 0;
  SG_CUDA(cudaGetDevice(&gpu));
  const auto upload_share = [&](std::size_t lane) {
    const RelaxedCapture relaxed;
    const std::size_t first = std::min(lane * share, bytes);
    if (lane > 0) SG_CUDA(cudaSetDevice(gpu));
    lanes_[lane].upload(static_cast<char *>(to) + first, static_cast<const char *>(from) + first,
                        std::min(share, bytes - first), stream);
  };
  std::vector<std::future<void>> helpers;
  for (std::size_t lane = 1; lane < count; ++lane)
    helpers.push_back(std::async(std::launch::async | std::launch::deferred, upload_share, lane));
  upload_share(0);
  for (std::future<void> &helper : helpers) helper.get();
}

}  // namespace shellgraph
