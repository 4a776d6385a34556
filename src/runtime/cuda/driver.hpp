// The driver's functions. They are looked up, not linked, so that the plugin loads on a machine without a driver.
#pragma once

#include <cuda.h>

#include "runtime/cuda.hpp"

#define SG_DRIVER_AS(Function, text)                                          \
  ([] {                                                                       \
    static auto *const found = ::shellgraph::driver_function<Function>(text); \
    return found;                                                             \
  }())
// The name is quoted before cuda.h's macros add a version to it.
#define SG_DRIVER(name) SG_DRIVER_AS(decltype(name), #name)
// Calls it, and throws if it fails.
#define SG_CU(name, ...) ::shellgraph::check_driver(SG_DRIVER_AS(decltype(name), #name)(__VA_ARGS__), #name)

namespace shellgraph {

template <class Function>
Function *driver_function(const char *name) {
  void *function = nullptr;
#if CUDART_VERSION >= 12050
  SG_CUDA(cudaGetDriverEntryPointByVersion(name, &function, 12040, cudaEnableDefault));
#else
  SG_CUDA(cudaGetDriverEntryPoint(name, &function, cudaEnableDefault));
#endif
  if (!function) throw Error(Error::Kind::gpu, std::string("The CUDA driver is too old: it lacks ") + name);
  return reinterpret_cast<Function *>(function);
}

inline void check_driver(CUresult result, const char *call) {
  if (result == CUDA_SUCCESS) return;
  const char *name = nullptr;
  SG_DRIVER(cuGetErrorName)(result, &name);
  throw Error(result == CUDA_ERROR_OUT_OF_MEMORY ? Error::Kind::memory : Error::Kind::gpu,
              std::string(call) + " failed: " + (name ? name : std::to_string(result)));
}

}  // namespace shellgraph
