// Vec operations use PETSc's null device context, not the current one, and a context's stream cannot be set. So this
// writes to the place that PetscDeviceContextGetStreamHandle() points at, and checks that PETSc followed.
#include "petsc/streams/routing.hpp"

#include <vector>

#include "petsc/streams/devices.hpp"

#ifdef SHELLGRAPH_CAPTURES_CALLBACKS
#include <petscdevice_cuda.h>

#include "petsc/streams/cuda/observer.hpp"
#include "runtime/cuda.hpp"
#endif

namespace shellgraph {
namespace {

int depth = 0;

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

bool Routing::is_active() { return depth > 0; }

#ifdef SHELLGRAPH_CAPTURES_CALLBACKS

Routing::Routing(StreamView stream) : stream_(stream) {
  if (!stream) return;
  PetscDeviceContext null_context = nullptr;
  void *slot = nullptr;
  select_gpu();
  SG_PETSC(PetscDeviceContextGetCurrentContext(&previous_context_));
  join(PetscDefaultCudaStream, stream);
  SG_PETSC(PetscDeviceContextSetCurrentContext(nullptr));
  SG_PETSC(PetscDeviceContextGetCurrentContext(&null_context));
  SG_PETSC(PetscDeviceContextGetStreamHandle(null_context, &slot));
  slot_ = static_cast<StreamView *>(slot);
  previous_ = std::exchange(*slot_, stream);
  const bool followed =
      PetscDeviceContextSetCurrentContext(null_context) == PETSC_SUCCESS && PetscDefaultCudaStream == stream;
  if (!followed || (depth == 0 && start_observing() != PETSC_SUCCESS)) {
    *slot_ = previous_;
    SG_PETSC(PetscDeviceContextSetCurrentContext(previous_context_));
    throw Error(Error::Kind::unsupported, "This PETSc's GPU work cannot be routed to another stream");
  }
  ++depth;
}

Routing::~Routing() {
  if (!stream_) return;
  if (--depth == 0) (void)stop_observing();
  *slot_ = previous_;
  (void)PetscDeviceContextSetCurrentContext(previous_context_);
  try {
    join(stream_, PetscDefaultCudaStream);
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
