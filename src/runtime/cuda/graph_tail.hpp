// The end of a CUDA graph to which nodes are being appended.
//
// Graphs are built node by node rather than by stream capture, because any other thread that waits for the device
// would spoil a capture, and would get an error itself.
#pragma once

#include <functional>
#include <vector>

#include "runtime/cuda.hpp"

namespace shellgraph {

class GraphTail {
 public:
  // `overlaps_kernels` is programmatic dependent launch: a kernel that is written for it starts before the last ends.
  GraphTail(cudaGraph_t graph, bool overlaps_kernels) : graph_(graph), overlaps_kernels_(overlaps_kernels) {}
  // The point at which a capturing stream would add its next node.
  static GraphTail of_capture(cudaStream_t stream, bool overlaps_kernels = false);

  cudaGraph_t graph() const { return graph_; }
  // The nodes that the next one will follow.
  const std::vector<cudaGraphNode_t> &ends() const { return ends_; }
  void set_ends(std::vector<cudaGraphNode_t> nodes);
  // Makes the stream's capture continue after these nodes.
  void hand_to_capture(cudaStream_t stream) const;

  // A kernel that `awaits_previous` calls cudaGridDependencySynchronize() before it reads what others write.
  void add_kernel(const void *kernel, dim3 grid, dim3 block, void **arguments, bool awaits_previous);
  // The same for a kernel with launch attributes. It overlaps no other kernel unless it awaits the previous one.
  void add_kernel(const void *kernel, const cudaLaunchConfig_t &config, void **arguments, bool awaits_previous);

  // The next kernel starts only when the last has ended.
  void forbid_overlap_with_next() { is_overlap_forbidden_ = true; }

  // Appends a WHILE or IF node, and gives the tail of its empty body.
  GraphTail add_conditional(cudaGraphConditionalHandle handle, cudaGraphConditionalNodeType type);
  // Appends what `work` launches on a stream that is capturing into this graph.
  void add_by_capture(cudaStream_t stream, const std::function<void()> &work);

 private:
  void add(cudaGraphNodeParams &node, const cudaGraphEdgeData *edge);
  bool ends_in_one_kernel() const;

  cudaGraph_t graph_;
  bool overlaps_kernels_;
  bool is_overlap_forbidden_ = false;
  std::vector<cudaGraphNode_t> ends_;
};

UniqueGraph empty_graph();
std::vector<cudaGraphNode_t> nodes_of(cudaGraph_t graph);
cudaGraphNodeType type_of(cudaGraphNode_t node);

}  // namespace shellgraph
