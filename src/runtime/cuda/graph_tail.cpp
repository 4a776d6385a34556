#include "runtime/cuda/graph_tail.hpp"

#include <utility>

namespace shellgraph {
namespace {

// CUDA 13 gave the plain names to the functions that know of edge data.
#if CUDART_VERSION >= 13000
const auto get_capture_info = cudaStreamGetCaptureInfo;
const auto update_capture_dependencies = cudaStreamUpdateCaptureDependencies;
const auto add_node = cudaGraphAddNode;
#else
const auto get_capture_info = cudaStreamGetCaptureInfo_v3;
const auto update_capture_dependencies = cudaStreamUpdateCaptureDependencies_v2;
const auto add_node = cudaGraphAddNode_v2;
#endif

}  // namespace

UniqueGraph empty_graph() {
  cudaGraph_t graph = nullptr;
  SG_CUDA(cudaGraphCreate(&graph, 0));
  return UniqueGraph(graph);
}

cudaGraphNodeType type_of(cudaGraphNode_t node) {
  cudaGraphNodeType type{};
  SG_CUDA(cudaGraphNodeGetType(node, &type));
  return type;
}

std::vector<cudaGraphNode_t> nodes_of(cudaGraph_t graph) {
  std::size_t count = 0;
  SG_CUDA(cudaGraphGetNodes(graph, nullptr, &count));
  std::vector<cudaGraphNode_t> nodes(count);
  if (count > 0) SG_CUDA(cudaGraphGetNodes(graph, nodes.data(), &count));
  return nodes;
}

GraphTail GraphTail::of_capture(cudaStream_t stream, bool overlaps_kernels) {
  cudaStreamCaptureStatus status{};
  cudaGraph_t graph = nullptr;
  const cudaGraphNode_t *nodes = nullptr;
  const cudaGraphEdgeData *edges = nullptr;
  std::size_t count = 0;
  SG_CUDA(get_capture_info(stream, &status, nullptr, &graph, &nodes, &edges, &count));
  if (status != cudaStreamCaptureStatusActive) throw Error(Error::Kind::gpu, "The stream's capture is no longer valid");
  GraphTail tail(graph, overlaps_kernels);
  tail.ends_.assign(nodes, nodes + count);
  return tail;
}

void GraphTail::set_ends(std::vector<cudaGraphNode_t> nodes) { ends_ = std::move(nodes); }

void GraphTail::hand_to_capture(cudaStream_t stream) const {
  std::vector<cudaGraphNode_t> nodes = ends_;
  SG_CUDA(update_capture_dependencies(stream, nodes.data(), nullptr, nodes.size(), cudaStreamSetCaptureDependencies));
}

bool GraphTail::ends_in_one_kernel() const {
  return ends_.size() == 1 && type_of(ends_.front()) == cudaGraphNodeTypeKernel;
}

void GraphTail::add(cudaGraphNodeParams &node, const cudaGraphEdgeData *edge) {
  cudaGraphNode_t added = nullptr;
  SG_CUDA(add_node(&added, graph_, ends_.data(), edge, ends_.size(), &node));
  ends_.assign(1, added);
}

void GraphTail::add_kernel(const void *kernel, dim3 grid, dim3 block, void **arguments, bool awaits_previous) {
  add_kernel(kernel, {grid, block, 0, nullptr, nullptr, 0}, arguments, awaits_previous);
}

void GraphTail::add_kernel(const void *kernel, const cudaLaunchConfig_t &config, void **arguments,
                           bool awaits_previous) {
  cudaGraphNodeParams node{};
  node.type = cudaGraphNodeTypeKernel;
  node.kernel.func = const_cast<void *>(kernel);
  node.kernel.gridDim = config.gridDim;
  node.kernel.blockDim = config.blockDim;
  node.kernel.sharedMemBytes = config.dynamicSmemBytes;
  node.kernel.kernelParams = arguments;
  cudaGraphEdgeData overlap{};
  overlap.from_port = cudaGraphKernelNodePortProgrammatic;
  overlap.type = cudaGraphDependencyTypeProgrammatic;
  const bool is_forbidden = std::exchange(is_overlap_forbidden_, !awaits_previous);
  add(node, overlaps_kernels_ && !is_forbidden && awaits_previous && ends_in_one_kernel() ? &overlap : nullptr);
  for (unsigned k = 0; k < config.numAttrs; ++k)
    SG_CUDA(cudaGraphKernelNodeSetAttribute(ends_.front(), config.attrs[k].id, &config.attrs[k].val));
}

GraphTail GraphTail::add_conditional(cudaGraphConditionalHandle handle, cudaGraphConditionalNodeType type) {
  cudaGraphNodeParams node{};
  node.type = cudaGraphNodeTypeConditional;
  node.conditional.handle = handle;
  node.conditional.type = type;
  node.conditional.size = 1;
  add(node, nullptr);
  return {node.conditional.phGraph_out[0], overlaps_kernels_};
}

void GraphTail::add_by_capture(cudaStream_t stream, const std::function<void()> &work) {
  hand_to_capture(stream);
  work();
  ends_ = of_capture(stream).ends_;
}

}  // namespace shellgraph
