#include "petsc/streams/devices.hpp"

#include <petscdevice.h>
#include <unistd.h>

#include <cstdlib>
#include <map>

#include "comm/team/roster.hpp"
#include "petsc/base/assembly_logs.hpp"
#include "petsc/base/process_state.hpp"

#include "petsc/base/quiet_errors.hpp"
#include "petsc/base/report.hpp"
#include "petsc/streams/gpu.hpp"
#include "petsc/streams/recording_cache.hpp"

#include "runtime/cuda.hpp"

namespace shellgraph {
namespace {

#ifdef SHELLGRAPH_HAVE_CUDA
constexpr const char *no_gpu = "no GPU was found";
#else
constexpr const char *no_gpu = "the library was built without nvcc";
#endif

struct Devices {
  std::map<Backend, DevicePtr> by_backend;
  std::optional<std::string> gpu_problem;  // Why this rank cannot use its GPU, or nothing, once that has been tried.
  std::optional<int> gpu_of_team;          // Only if it is not the one that PETSc would choose.
  std::optional<std::size_t> gpu_bytes;
};

Devices &devices() { return process_state<Devices>(); }

void make_gpu_current() {
#ifdef SHELLGRAPH_HAVE_CUDA
  if (const auto gpu = devices().gpu_of_team; gpu && !has_lost_gpu_of_team()) return SG_CUDA(cudaSetDevice(*gpu));
#endif
#ifdef SHELLGRAPH_CAPTURES_CALLBACKS
  allow_plain_mpi();
  PetscDeviceContext context = nullptr;
  SG_PETSC(PetscDeviceInitialize(PETSC_DEVICE_CUDA));
  SG_PETSC(PetscDeviceContextGetCurrentContext(&context));
#elif defined(SHELLGRAPH_HAVE_CUDA)
  int gpus = 0;
  SG_CUDA(cudaGetDeviceCount(&gpus));
  PetscInt chosen = PetscGlobalRank % gpus;
  SG_PETSC(PetscOptionsGetInt(nullptr, nullptr, "-device_select", &chosen, nullptr));
  SG_CUDA(cudaSetDevice(static_cast<int>(chosen)));
#endif
}

std::string try_to_start_cuda() {
  join_gpu_thread();
  if (!gpu_available()) return no_gpu;
  const RelaxedCapture relaxed;
  const QuietErrors errors;
  try {
    make_gpu_current();
    return "";
  } catch (const PetscFailure &) {
    // PetscFinalize() now shuts NVML down, and fails unless it has been started.
    start_nvml();
    return "CUDA cannot start (" + errors.message + ")";
  } catch (const Error &error) {
    return std::string("CUDA cannot start (") + error.what() + ")";
  }
}

// PETSc has each of its device options twice, and the one for CUDA wins.
std::string cuda_option(const std::string &name) {
  const std::string own = string_option(nullptr, (name + "_cuda").c_str());
  return own.empty() ? string_option(nullptr, name.c_str()) : own;
}

bool is_cuda_disabled() {
  PetscBool is_disabled = PETSC_FALSE;
  SG_PETSC(PetscStrcasecmp(cuda_option("-device_enable").c_str(), "none", &is_disabled));
  return is_disabled;
}

bool petsc_has_started_cuda() {
#ifdef SHELLGRAPH_CAPTURES_CALLBACKS
  return PetscDeviceInitialized(PETSC_DEVICE_CUDA);
#else
  return false;
#endif
}

}  // namespace

void apply_limits(Device &device, const Options &options) {
  constexpr std::size_t cache_on_host = 256U << 20U, share_of_gpu = 16;
  std::optional<std::size_t> &gpu_bytes = devices().gpu_bytes;
  if (device.is_gpu() && !gpu_bytes) {
    const RelaxedCapture relaxed;
    gpu_bytes = memory_of_gpu();
  }
  device.set_limit(options.memory_limit - std::min(options.memory_limit, memory_for_assemblies()));
  recording_cache().set_limit(options.cache_limit.value_or(gpu_bytes ? *gpu_bytes / share_of_gpu : cache_on_host));
  recording_cache().trim();
}

bool may_have_gpu() {
#ifdef SHELLGRAPH_HAVE_CUDA
  const char *visible = std::getenv("CUDA_VISIBLE_DEVICES");
  const bool hides_all = visible && (*visible == '\0' || *visible == '-');
  if (!hides_all && !has_cuda_context() && access("/dev/nvidiactl", F_OK) == 0) return true;
#endif
  return gpu_available();
}

bool has_usable_gpu() {
  std::optional<std::string> &problem = devices().gpu_problem;
  if (!problem) problem = try_to_start_cuda();
  return problem->empty();
}

std::string gpu_problem() { return devices().gpu_problem.value_or(no_gpu); }

bool has_device_vectors() { return PetscDefined(HAVE_CUDA) && has_usable_gpu(); }

void take_gpu_of_team(int gpu) {
  if (has_gpu_thread() || has_cuda_context() || devices().gpu_problem) return;
  if (!cuda_option("-device_select").empty() || is_cuda_disabled()) return;
  if (gpu != PetscGlobalRank % std::max(count_visible_gpus(), 1)) devices().gpu_of_team = gpu;
}

bool has_lost_gpu_of_team() { return devices().gpu_of_team && petsc_has_started_cuda(); }

void start_cuda_in_background() {
  if (has_gpu_thread() || has_cuda_context() || devices().gpu_problem || !may_have_gpu()) return;
  // Under PyTorch's launcher, some versions of PETSc choose the GPU by another rule.
  if (is_cuda_disabled() || std::getenv("TORCHELASTIC_RUN_ID")) return;
  PetscInt choice = devices().gpu_of_team.value_or(PETSC_DECIDE);
  if (const std::string text = cuda_option("-device_select"); !text.empty())
    SG_PETSC(PetscOptionsStringToInt(text.c_str(), &choice));
  start_gpu_in_thread(static_cast<int>(choice), PetscGlobalRank);
}

void select_gpu() {
  if (has_usable_gpu()) return make_gpu_current();
  if (gpu_available()) throw Error(Error::Kind::gpu, gpu_problem());
}

bool application_is_capturing() {
  if (!has_usable_gpu()) return false;
  const RelaxedCapture relaxed;
  select_gpu();  // Without this, the question below would start CUDA on the first GPU on every rank.
  return legacy_stream_is_barred();
}

DevicePtr device_for(Backend backend) {
  auto &known = devices().by_backend;
  if (const auto found = known.find(backend); found != known.end()) return found->second;
  if (backend != Backend::host) select_gpu();
  const auto device = std::make_shared<Device>(backend);
  device->on_shortage = [] { return recording_cache().discard_one(); };
  return known[backend] = device;
}

std::size_t memory_in_use() {
  std::size_t bytes = 0;
  for (const auto &entry : devices().by_backend) bytes += entry.second->bytes_in_use();
  return bytes;
}

void release_devices() {
  join_gpu_thread();
  devices() = {};
}

}  // namespace shellgraph
