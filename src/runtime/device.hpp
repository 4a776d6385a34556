// Where programs run: a backend, its memory, and the stream that orders all of the plugin's own work.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>

#include "runtime/stream.hpp"

struct CUmemPoolHandle_st;

namespace shellgraph {

class Staging;

enum class Backend { host, stream, graph };

enum class Memory {
  device,
  mapped,  // Host memory that kernels read and write in place.
};

class Device {
 public:
  explicit Device(Backend backend);
  Device(const Device &) = delete;
  Device &operator=(const Device &) = delete;
  ~Device();

  Backend backend() const { return backend_; }
  bool is_gpu() const { return backend_ != Backend::host; }
  StreamView stream() const {
    if (borrowed_stream_) return borrowed_stream_;
    only_awaits_replays_ = false;
    return stream_.view();
  }
  // Queues the device's work on another stream while `work` runs. That may be the application's capture, if the work
  // neither allocates nor waits.
  void work_on(StreamView stream, const std::function<void()> &work);

  // The device's stream waits for each replay that is started on another stream, which protects all that it uses.
  void await_replay_on(StreamView callers);
  // Runs `work`, which gets a further replay ready. If the device's stream holds nothing but such waits, the work is
  // queued on a second stream, so that the replays overlap.
  void beside_replays(const std::function<void()> &work);
  bool works_beside_replays() const { return borrowed_stream_ && borrowed_stream_ == second_stream_.view(); }
  // Call this before such work touches what a running replay may write to, or may still need.
  void follow_replays() const;

  int multiprocessors() const { return multiprocessors_; }
  // Whether a kernel can start while the one before it drains (compute capability 9.0).
  bool overlaps_launches() const { return overlaps_launches_; }
  // Whether blocks can be launched as a cluster, which is sure to run all at the same time.
  bool has_clusters() const { return has_clusters_; }
  // Whether a whole grid can be launched with that promise. Under MPS, other processes hold multiprocessors too.
  bool has_cooperative_grids() const { return has_cooperative_grids_; }
  std::size_t shared_bytes_of_block() const { return shared_bytes_of_block_; }

  // How many ranks are known to work on this GPU at the same time. They share its cache and its multiprocessors, so
  // whatever is sized for those must allow for the others.
  int sharers() const { return sharers_; }
  void note_sharers(int ranks) { sharers_ = std::max(sharers_, ranks); }

  // The memory is zeroed.
  void *allocate(Memory memory, std::size_t bytes);
  void release(Memory memory, void *pointer, std::size_t bytes) noexcept;
  std::size_t bytes_in_use() const { return bytes_in_use_; }
  // An allocation past this total fails.
  void set_limit(std::size_t bytes) { limit_ = bytes; }
  // Is called before an allocation fails. It says whether it has released anything, and the allocation is tried again.
  std::function<bool()> on_shortage;

  // Copies in any direction, after the work on the device's stream, and waits. CUDA does not promise when an
  // asynchronous copy reads pageable memory, so only waiting lets the source go and other streams use the result.
  void copy(void *to, const void *from, std::size_t bytes) const;
  // From the host, for later work on the device's stream. The source may go on return.
  void upload(void *to, const void *from, std::size_t bytes);
  // Does not wait, so both places must stay valid until the stream has passed the copy.
  void start_copy(void *to, const void *from, std::size_t bytes, StreamView stream) const;
  void wait() const { synchronize(stream()); }

 private:
  void *try_to_allocate(Memory memory, std::size_t bytes);
  void keep_spare_memory_in_proportion() noexcept;
  void *allocate_on_gpu(Memory memory, std::size_t bytes);
  void release_on_gpu(Memory memory, void *pointer, std::size_t bytes) noexcept;

  Backend backend_;
  Stream stream_, second_stream_;
  mutable bool only_awaits_replays_ = false;
  StreamView borrowed_stream_ = nullptr;
  std::shared_ptr<Staging> staging_;
  int multiprocessors_ = 1, sharers_ = 1;
  bool overlaps_launches_ = false, has_clusters_ = false, has_cooperative_grids_ = false;
  std::size_t shared_bytes_of_block_ = 0;
  std::size_t bytes_in_use_ = 0;
  std::size_t limit_ = SIZE_MAX;
  CUmemPoolHandle_st *pool_ = nullptr;
  std::uint64_t pool_size_ = 0;  // Up to which the pool keeps released memory.
  // Pinning is slow and unpinning waits for the whole GPU, so mapped blocks are reused, by size.
  std::multimap<std::size_t, void *> spare_mapped_;
};

using DevicePtr = std::shared_ptr<Device>;

}  // namespace shellgraph
