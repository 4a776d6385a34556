// CUDA source text, compiled at run time by NVRTC.
#pragma once

#include <string>
#include <vector>

#include "runtime/cuda.hpp"

namespace shellgraph {

class SourceKernels {
 public:
  // Compiles for the current GPU, or without one only checks the text. The error holds the compiler's messages.
  explicit SourceKernels(const std::string &source);

  // `name` is an extern "C" kernel's.
  void launch(const char *name, dim3 grid, dim3 block, void **arguments, cudaStream_t stream) const;

 private:
  std::shared_ptr<void> library_;
};

}  // namespace shellgraph
