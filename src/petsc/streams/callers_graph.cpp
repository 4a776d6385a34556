#include "petsc/streams/callers_graph.hpp"

#include <set>

#include "petsc/streams/device_vectors.hpp"
#include "petsc/streams/devices.hpp"

#ifdef SHELLGRAPH_CAPTURES_CALLBACKS
#include "runtime/cuda/graph.hpp"
#include "runtime/cuda/graph_tail.hpp"
#endif

namespace shellgraph {

BesideCapture::BesideCapture(bool capturing, Backend backend) {
  if (!capturing) return;
  require(backend != Backend::host, Error::Kind::state, "The host backend cannot add to a CUDA graph");
  relaxed_.emplace();
  routing_.emplace(device_for(backend)->stream());
}

void move_to_gpu_beside_capture(Vec v) {
  if (!is_cuda(v) || is_current_on_gpu(object(v))) return;
  const BesideCapture beside(true, Backend::graph);
  const DevicePtr device = device_for(Backend::graph);
  array_to_read(*device, v);
  device->wait();
}

#ifdef SHELLGRAPH_CAPTURES_CALLBACKS

namespace {

// A loop of calls in one capture names the same objects again and again, and each needs handling only once.
bool is_new_to_capture(StreamView stream, PetscObject subject, bool written) {
  static unsigned long long capture = 0;
  static std::set<std::pair<PetscObjectId, bool>> known;
  cudaStreamCaptureStatus status{};
  unsigned long long current = 0;
  SG_CUDA(cudaStreamGetCaptureInfo(stream, &status, &current));
  if (std::exchange(capture, current) != current) known.clear();
  return known.emplace(id_of(subject), written).second;
}

template <Place place>
void mark_from_host_node(void *subject) {
  mark_as_written(static_cast<PetscObject>(subject), place);
}

}  // namespace

void keep_with_callers_graph(StreamView stream, PetscObject read) {
  if (!is_new_to_capture(stream, read, false)) return;
  keep_with_capture(stream, std::make_shared<Owned<PetscObject>>(Owned<PetscObject>::share(read)));
}

void keep_with_callers_graph(StreamView stream, std::shared_ptr<const void> resource) {
  keep_with_capture(stream, std::move(resource));
}

void mark_at_each_launch(StreamView stream, PetscObject written, Place place) {
  if (!is_new_to_capture(stream, written, true)) return;
  keep_with_callers_graph(stream, written);
  // The node waits for nothing, so it runs beside the graph's first kernels.
  GraphTail tail = GraphTail::of_capture(stream);
  const cudaHostNodeParams call{
      place == Place::gpu ? mark_from_host_node<Place::gpu> : mark_from_host_node<Place::host>, written};
  std::vector<cudaGraphNode_t> ends = tail.ends();
  SG_CUDA(cudaGraphAddHostNode(&ends.emplace_back(), tail.graph(), nullptr, 0, &call));
  tail.set_ends(std::move(ends));
  tail.hand_to_capture(stream);
}

#else

void keep_with_callers_graph(StreamView /*stream*/, PetscObject /*read*/) {}
void keep_with_callers_graph(StreamView /*stream*/, std::shared_ptr<const void> /*resource*/) {}
void mark_at_each_launch(StreamView /*stream*/, PetscObject /*written*/, Place /*place*/) {}

#endif

}  // namespace shellgraph
