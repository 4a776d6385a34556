// Streams and events. In a build without CUDA they are null and do nothing.
#pragma once

struct CUstream_st;
struct CUevent_st;

namespace shellgraph {

using StreamView = CUstream_st *;

bool gpu_available();

class Stream {
 public:
  // A blocking stream keeps its order with the legacy stream, on which PETSc and most applications work.
  enum class Kind { blocking, independent };

  Stream() = default;
  explicit Stream(Kind kind);
  Stream(Stream &&other) noexcept;
  Stream &operator=(Stream &&other) noexcept;
  ~Stream();

  StreamView view() const { return stream_; }

 private:
  StreamView stream_ = nullptr;
};

class Event {
 public:
  Event() = default;
  Event(const Event &) = delete;
  Event &operator=(const Event &) = delete;
  ~Event();

  void record(StreamView stream);
  void wait() const;
  bool reached() const;
  // Later work on `waiter` follows the work so far on `source`.
  void order(StreamView source, StreamView waiter);

 private:
  CUevent_st *event_ = nullptr;
};

bool is_capturing(StreamView stream);
// True while a blocking stream captures, when any use of the legacy stream would spoil that capture.
bool legacy_stream_is_barred();
bool is_idle(StreamView stream);
void synchronize(StreamView stream);
void synchronize_gpu();

// Starts CUDA on that GPU, for this thread, and says whether it could.
bool make_cuda_context(int gpu);
// Whether anybody has started CUDA in this process. Asking neither starts it nor waits for `make_cuda_context`.
bool has_cuda_context();

// Lets this thread allocate and wait while one of the application's streams captures. Without a context nothing can be
// capturing, so it then does nothing: a team's members must not get one.
class RelaxedCapture {
 public:
  RelaxedCapture() {
    if (has_cuda_context()) exchange();
  }
  RelaxedCapture(const RelaxedCapture &) = delete;
  RelaxedCapture &operator=(const RelaxedCapture &) = delete;
  ~RelaxedCapture() {
    if (mode_ >= 0) exchange();
  }

 private:
  void exchange();
  int mode_ = -1;
};

}  // namespace shellgraph
