// The CUDA runtime's errors as exceptions, and owners for its handles.
#pragma once

#ifdef SHELLGRAPH_HAVE_CUDA
#include <cuda_runtime.h>

#include <memory>
#include <string>
#include <type_traits>

#include "runtime/error.hpp"

#define SG_CUDA(call) ::shellgraph::check_cuda((call), #call)

namespace shellgraph {

inline void check_cuda(cudaError_t status, const char *call) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // The exception carries the error, so the application's next check must not find it.
  const std::string text = call;
  throw Error(status == cudaErrorMemoryAllocation ? Error::Kind::memory : Error::Kind::gpu,
              text.substr(0, text.find('(')) + " failed: " + cudaGetErrorString(status));
}

template <auto destroy>
struct Destroyer {
  template <class Handle>
  void operator()(Handle handle) const {
    destroy(handle);
  }
};

template <class Handle, auto destroy>
using Unique = std::unique_ptr<std::remove_pointer_t<Handle>, Destroyer<destroy>>;

using UniqueGraph = Unique<cudaGraph_t, cudaGraphDestroy>;

}  // namespace shellgraph
#endif
