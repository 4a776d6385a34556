#include "runtime/cuda/source_kernels.hpp"

#include <dlfcn.h>
#include <nvrtc.h>

#include "runtime/stream.hpp"

namespace shellgraph {
namespace {

// NVRTC is large and few programs need it, so it is loaded at first use.
template <class Function>
Function *nvrtc_function(const char *name) {
  static const std::string file = "libnvrtc.so." + std::to_string(CUDART_VERSION / 1000);
  static void *const library = dlopen(file.c_str(), RTLD_NOW);
  void *function = library ? dlsym(library, name) : nullptr;
  if (!function)
    throw Error(Error::Kind::unsupported, "Kernels from source text need " + file + " on the library path");
  return reinterpret_cast<Function *>(function);
}

#define SG_NVRTC(name) nvrtc_function<decltype(name)>(#name)

int architecture() {
  int ordinal = 0;
  int major = 8;
  int minor = 0;
  if (!gpu_available()) return 10 * major;
  SG_CUDA(cudaGetDevice(&ordinal));
  SG_CUDA(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, ordinal));
  SG_CUDA(cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, ordinal));
  return 10 * major + minor;
}

std::vector<char> compile(const std::string &source) {
  const std::string target = "--gpu-architecture=sm_" + std::to_string(architecture());
  const char *const options[] = {target.c_str(), "--std=c++17", "--diag-error=940"};  // 940 is a missing return.
  nvrtcProgram program = nullptr;
  if (SG_NVRTC(nvrtcCreateProgram)(&program, source.c_str(), "shellgraph", 0, nullptr, nullptr) != NVRTC_SUCCESS) {
    throw Error(Error::Kind::gpu, "NVRTC cannot start");
  }
  const bool compiled = SG_NVRTC(nvrtcCompileProgram)(program, 3, options) == NVRTC_SUCCESS;
  std::size_t size = 0;
  (compiled ? SG_NVRTC(nvrtcGetCUBINSize) : SG_NVRTC(nvrtcGetProgramLogSize))(program, &size);
  std::vector<char> output(size + 1);
  (compiled ? SG_NVRTC(nvrtcGetCUBIN) : SG_NVRTC(nvrtcGetProgramLog))(program, output.data());
  SG_NVRTC(nvrtcDestroyProgram)(&program);
  if (!compiled) throw Error(Error::Kind::argument, "The kernel does not compile:\n" + std::string(output.data()));
  return output;
}

}  // namespace

#if CUDART_VERSION >= 12080

SourceKernels::SourceKernels(const std::string &source) {
  const std::vector<char> binary = compile(source);
  if (!gpu_available()) return;
  cudaLibrary_t library = nullptr;
  SG_CUDA(cudaLibraryLoadData(&library, binary.data(), nullptr, nullptr, 0, nullptr, nullptr, 0));
  library_ = Unique<cudaLibrary_t, cudaLibraryUnload>(library);
}

void SourceKernels::launch(const char *name, dim3 grid, dim3 block, void **arguments, cudaStream_t stream) const {
  if (!library_) throw Error(Error::Kind::unsupported, "A kernel from source text needs a GPU");
  cudaKernel_t kernel = nullptr;
  SG_CUDA(cudaLibraryGetKernel(&kernel, static_cast<cudaLibrary_t>(library_.get()), name));
  SG_CUDA(cudaLaunchKernel(static_cast<const void *>(kernel), grid, block, arguments, 0, stream));
}

#else

SourceKernels::SourceKernels(const std::string &source) {
  compile(source);
  throw Error(Error::Kind::unsupported, "Kernels from source text need CUDA 12.8");
}

void SourceKernels::launch(const char *, dim3, dim3, void **, cudaStream_t) const {}

#endif

}  // namespace shellgraph
