// Keeps the memory that a captured graph allocates and frees, since a loop's body cannot hold such nodes.
//
// The graph's kernels hold the addresses, so those must stay the same. CUDA gives freed addresses to a later allocation
// in the same graph. So allocations are appended, checked to cover the earlier ones, and made by one launch.
#pragma once

#include <vector>

#include "runtime/cuda/graph.hpp"

namespace shellgraph {

class KeptTemporaries {
 public:
  // Takes the graph over. If the memory cannot be kept, it gives null, and the graph still does what it did.
  static std::unique_ptr<KeptTemporaries> of(UniqueGraph &graph, cudaStream_t stream);

  explicit KeptTemporaries(cudaStream_t stream) : stream_(stream) {}
  KeptTemporaries(const KeptTemporaries &) = delete;
  KeptTemporaries &operator=(const KeptTemporaries &) = delete;
  // Frees the memory in the order of the stream.
  ~KeptTemporaries();

 private:
  cudaStream_t stream_;
  UniqueGraph graph_;
  ExecutableGraph instance_;
  std::vector<void *> blocks_;
};

}  // namespace shellgraph
