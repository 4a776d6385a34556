// Capturing and instantiating CUDA graphs, and tying resources to them.
#pragma once

#include <functional>
#include <memory>

#include "runtime/cuda.hpp"

namespace shellgraph {

// Captures what `work` puts on the stream. The capture has ended on return, also by an exception.
UniqueGraph capture(cudaStream_t stream, const std::function<void()> &work,
                    cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed);

// Calls `work(branch)` for each branch. If the stream is capturing, their nodes do not wait for each other.
void on_branches(cudaStream_t stream, int branches, const std::function<void(int)> &work);

// Keeps the resource as long as the graph that the stream is capturing, and its instances, exist.
void keep_with_capture(cudaStream_t stream, std::shared_ptr<const void> resource);
// CUDA ends a graph on a thread that may not call CUDA, so the resources wait for this call.
void release_resources_of_ended_graphs();

class ExecutableGraph {
 public:
  // Patches the instance if the graph has the same shape, and says whether it could. Otherwise instantiates.
  bool assign(cudaGraph_t graph);
  void launch(cudaStream_t stream) const { SG_CUDA(cudaGraphLaunch(instance_.get(), stream)); }

 private:
  Unique<cudaGraphExec_t, cudaGraphExecDestroy> instance_;
};

}  // namespace shellgraph
