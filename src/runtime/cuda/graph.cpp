#include "runtime/cuda/graph.hpp"

#include <mutex>
#include <utility>

namespace shellgraph {
namespace {

void finish_capture(cudaStream_t stream, cudaGraph_t *graph, const std::function<void()> &work) {
  try {
    work();
  } catch (...) {
    cudaStreamEndCapture(stream, graph);
    cudaGetLastError();
    throw;
  }
  SG_CUDA(cudaStreamEndCapture(stream, graph));
}

using Resource = std::shared_ptr<const void>;

struct EndedResources {
  std::mutex mutex;
  std::vector<std::unique_ptr<Resource>> resources;
};

// Never destroyed: a graph may end after the static destructors have run.
EndedResources &ended() {
  static auto *instance = new EndedResources;
  return *instance;
}

}  // namespace

UniqueGraph capture(cudaStream_t stream, const std::function<void()> &work, cudaStreamCaptureMode mode) {
  SG_CUDA(cudaStreamBeginCapture(stream, mode));
  cudaGraph_t graph = nullptr;
  try {
    finish_capture(stream, &graph, work);
  } catch (...) {
    if (graph) cudaGraphDestroy(graph);
    throw;
  }
  return UniqueGraph(graph);
}

void capture_into(cudaGraph_t graph, cudaStream_t stream, const std::function<void()> &work) {
  SG_CUDA(cudaStreamBeginCaptureToGraph(stream, graph, nullptr, nullptr, 0, cudaStreamCaptureModeRelaxed));
  finish_capture(stream, &graph, work);
}

CapturePoint::CapturePoint(cudaStream_t capturing) : stream(capturing) {
  cudaStreamCaptureStatus status{};
  const cudaGraphNode_t *nodes = nullptr;
  const cudaGraphEdgeData *edges = nullptr;
  std::size_t count = 0;
#if CUDART_VERSION >= 13000
  SG_CUDA(cudaStreamGetCaptureInfo(stream, &status, nullptr, &graph, &nodes, &edges, &count));
#else
  SG_CUDA(cudaStreamGetCaptureInfo_v3(stream, &status, nullptr, &graph, &nodes, &edges, &count));
#endif
  if (status != cudaStreamCaptureStatusActive) throw Error(Error::Kind::gpu, "The stream's capture is no longer valid");
  predecessors.assign(nodes, nodes + count);
}

cudaGraphNode_t CapturePoint::add(cudaGraphNodeParams &node) {
  cudaGraphNode_t added = nullptr;
#if CUDART_VERSION >= 13000
  SG_CUDA(cudaGraphAddNode(&added, graph, predecessors.data(), nullptr, predecessors.size(), &node));
#else
  SG_CUDA(cudaGraphAddNode(&added, graph, predecessors.data(), predecessors.size(), &node));
#endif
  continue_after({added});
  return added;
}

void CapturePoint::continue_after(std::vector<cudaGraphNode_t> nodes) {
  predecessors = std::move(nodes);
#if CUDART_VERSION >= 13000
  SG_CUDA(cudaStreamUpdateCaptureDependencies(stream, predecessors.data(), nullptr, predecessors.size(),
                                              cudaStreamSetCaptureDependencies));
#else
  SG_CUDA(cudaStreamUpdateCaptureDependencies(stream, predecessors.data(), predecessors.size(),
                                              cudaStreamSetCaptureDependencies));
#endif
}

void keep_with_capture(cudaStream_t stream, std::shared_ptr<const void> resource) {
  const CapturePoint point(stream);
  const auto on_end = [](void *held) {
    const std::lock_guard lock(ended().mutex);
    unless_out_of_memory([&] { ended().resources.emplace_back(static_cast<Resource *>(held)); });
  };
  cudaUserObject_t object = nullptr;
  SG_CUDA(cudaUserObjectCreate(&object, new Resource(std::move(resource)), on_end, 1, cudaUserObjectNoDestructorSync));
  SG_CUDA(cudaGraphRetainUserObject(point.graph, object, 1, cudaGraphUserObjectMove));
}

void release_resources_of_ended_graphs() {
  std::vector<std::unique_ptr<Resource>> released;
  const std::lock_guard lock(ended().mutex);
  released.swap(ended().resources);
}

bool ExecutableGraph::assign(cudaGraph_t graph) {
  if (instance_) {
    cudaGraphExecUpdateResultInfo result{};
    if (cudaGraphExecUpdate(instance_.get(), graph, &result) == cudaSuccess) return true;
    cudaGetLastError();
    instance_.reset();
  }
  cudaGraphExec_t instance = nullptr;
  SG_CUDA(cudaGraphInstantiate(&instance, graph));
  instance_.reset(instance);
  return false;
}

}  // namespace shellgraph
