// CUDA source text, compiled at run time by NVRTC.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "runtime/cuda.hpp"

namespace shellgraph {

class SourceKernels {
 public:
  // Compiles for the current GPU, or without one only checks the text. The error holds the compiler's messages.
  // The names are those of its extern "C" kernels.
  SourceKernels(const std::string &source, std::initializer_list<const char *> names);

  void launch(const char *name, dim3 grid, dim3 block, void **arguments, cudaStream_t stream) const;

 private:
  std::shared_ptr<void> module_;
  std::map<std::string, cudaFunction_t> kernels_;
};

}  // namespace shellgraph
