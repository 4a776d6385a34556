#include "runtime/cuda/graph.hpp"

#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "runtime/cuda/graph_tail.hpp"
#include "runtime/stream.hpp"

namespace shellgraph {
namespace {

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
    work();
  } catch (...) {
    cudaStreamEndCapture(stream, &graph);
    cudaGetLastError();
    if (graph) cudaGraphDestroy(graph);
    throw;
  }
  SG_CUDA(cudaStreamEndCapture(stream, &graph));
  return UniqueGraph(graph);
}

void on_branches(cudaStream_t stream, int branches, const std::function<void(int)> &work) {
  std::optional<GraphTail> tail;
  if (is_capturing(stream)) tail = GraphTail::of_capture(stream);
  std::vector<cudaGraphNode_t> ends;
  for (int branch = 0; branch < branches; ++branch) {
    if (tail) tail->hand_to_capture(stream);
    work(branch);
    if (!tail) continue;
    const GraphTail own = GraphTail::of_capture(stream);
    if (own.ends() != tail->ends()) ends.insert(ends.end(), own.ends().begin(), own.ends().end());
  }
  if (ends.empty()) return;
  tail->set_ends(std::move(ends));
  tail->hand_to_capture(stream);
}

void keep_with_capture(cudaStream_t stream, std::shared_ptr<const void> resource) {
  cudaGraph_t graph = GraphTail::of_capture(stream).graph();
  const auto on_end = [](void *held) {
    const std::lock_guard lock(ended().mutex);
    unless_out_of_memory([&] { ended().resources.emplace_back(static_cast<Resource *>(held)); });
  };
  cudaUserObject_t object = nullptr;
  SG_CUDA(cudaUserObjectCreate(&object, new Resource(std::move(resource)), on_end, 1, cudaUserObjectNoDestructorSync));
  SG_CUDA(cudaGraphRetainUserObject(graph, object, 1, cudaGraphUserObjectMove));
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
