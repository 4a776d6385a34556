#include "runtime/cuda/source_kernels.hpp"

#include <dlfcn.h>
#include <nvrtc.h>

#include "runtime/cuda/driver.hpp"
#include "runtime/stream.hpp"

namespace shellgraph {
namespace {

std::string nvrtc_file(int major) { return "libnvrtc.so." + std::to_string(major); }

// A machine whose driver is newer than our toolkit may have only the NVRTC that goes with that driver.
void *load_nvrtc() {
  int driver_version = 0;
  void *library = dlopen(nvrtc_file(CUDART_VERSION / 1000).c_str(), RTLD_NOW);
  if (library || cudaDriverGetVersion(&driver_version) != cudaSuccess || driver_version < CUDART_VERSION)
    return library;
  return dlopen(nvrtc_file(driver_version / 1000).c_str(), RTLD_NOW);
}

// NVRTC is large and few programs need it, so it is loaded at first use.
template <class Function>
Function *nvrtc_function(const char *name) {
  static void *const library = load_nvrtc();
  void *function = library ? dlsym(library, name) : nullptr;
  if (!function) {
    throw Error(Error::Kind::unsupported,
                "Kernels from source text need " + nvrtc_file(CUDART_VERSION / 1000) + " on the library path");
  }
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

// The runtime loads code only from CUDA 12.8 on, so this goes through the driver.
SourceKernels::SourceKernels(const std::string &source, std::initializer_list<const char *> names) {
  const std::vector<char> binary = compile(source);
  if (!gpu_available()) return;
  int ordinal = 0;
  SG_CUDA(cudaGetDevice(&ordinal));
  SG_CUDA(cudaSetDevice(ordinal));  // Gives this thread the runtime's context.
  auto *const unload = SG_DRIVER(cuModuleUnload);
  CUmodule module = nullptr;
  SG_CU(cuModuleLoadData, &module, binary.data());
  module_.reset(module, unload);
  for (const char *name : names) SG_CU(cuModuleGetFunction, &kernels_[name], module, name);
}

void SourceKernels::launch(const char *name, dim3 grid, dim3 block, void **arguments, cudaStream_t stream) const {
  if (!module_) throw Error(Error::Kind::unsupported, "A kernel from source text needs a GPU");
  SG_CU(cuLaunchKernel, kernels_.at(name), grid.x, grid.y, grid.z, block.x, block.y, block.z, 0, stream, arguments,
        nullptr);
}

}  // namespace shellgraph
