#include "petsc/streams/routing.hpp"

#include <vector>

#include "petsc/base/process_state.hpp"
#include "petsc/streams/devices.hpp"

#ifdef SHELLGRAPH_CAPTURES_CALLBACKS
#include "petsc/streams/cuda/observer.hpp"
#include "runtime/cuda.hpp"
#endif

namespace shellgraph {
namespace {

struct Routings {
  int depth = 0;
};

// A stream outlasts the plugin's state, since PETSc's objects may have kept it.
std::vector<Stream> &spare_streams() {
  static auto *instance = new std::vector<Stream>;
  return *instance;
}

}  // namespace

PooledStream::~PooledStream() {
  if (stream_.view()) unless_out_of_memory([&] { spare_streams().push_back(std::move(stream_)); });
}

StreamView PooledStream::view() {
  if (stream_.view() || !has_usable_gpu()) return stream_.view();
  if (spare_streams().empty()) {
    select_gpu();
    stream_ = Stream(Stream::Kind::blocking);
  } else {
    stream_ = std::move(spare_streams().back());
    spare_streams().pop_back();
  }
  return stream_.view();
}

bool Routing::is_active() { return process_state<Routings>().depth > 0; }

#ifdef SHELLGRAPH_CAPTURES_CALLBACKS

Routing::Routing(StreamView stream) : stream_(stream) {
  if (!stream) return;
  select_gpu();
  previous_ = petsc_stream();
  join(previous_, stream);
  swapped_.emplace(stream);
  int &depth = process_state<Routings>().depth;
  if (depth == 0) start_observing();
  ++depth;
}

Routing::~Routing() {
  if (!stream_) return;
  if (--process_state<Routings>().depth == 0) stop_observing();
  swapped_.reset();
  try {
    join(stream_, previous_);
  } catch (const Error &) {  // The capture is spoilt, which its end reports.
  }
}

// If the outer stream is capturing, the event makes the inner stream part of that capture. If only the inner one is
// capturing, it must not wait for anything outside its capture.
void Routing::join(StreamView source, StreamView waiter) {
  StreamView outer = source == stream_ ? waiter : source;
  if (is_capturing(stream_) && !is_capturing(outer)) return;
  // Even a blocking stream needs the event. Only through the legacy stream is it ordered with the other blocking ones.
  if (!outer && legacy_stream_is_barred()) return;
  event_.order(source, waiter);
}

#else

Routing::Routing(StreamView stream) : stream_(stream) {}
Routing::~Routing() = default;

#endif

}  // namespace shellgraph
