#include "petsc/streams/devices.hpp"

#include <petscdevice.h>
#include <unistd.h>

#include <cstdlib>
#include <map>
#include <tuple>

#include <dlfcn.h>
#include "comm/together.hpp"
#include "petsc/base/quiet_errors.hpp"
#include "petsc/base/report.hpp"

#ifdef SHELLGRAPH_HAVE_CUDA
#include "runtime/cuda/graph.hpp"
#endif

namespace shellgraph {
namespace {

using Key = std::tuple<Backend, TransportKind, double, int>;

Key key_of(Backend backend, const TransportOptions &options) {
  return {backend, options.transport, options.timeout_in_seconds, options.ranks_per_node};
}

// What is kept on a PETSc communicator.
struct Communicators {
  std::map<Key, CommunicatorPtr> by_options;
  std::map<Certainty, GpuSurvey> surveys;
};

constexpr const char *no_gpu = "no GPU was found";
// Why this rank cannot use its GPU, or nothing, once that has been tried.
std::optional<std::string> &gpu_problem() {
  static std::optional<std::string> problem;
  return problem;
}

// Never destroyed: without PetscFinalize(), CUDA is gone before the static destructors run.
std::map<Backend, DevicePtr> &devices() {
  static auto *instance = new std::map<Backend, DevicePtr>;
  return *instance;
}

int communicators_key = MPI_KEYVAL_INVALID;

Communicators &communicators_of(MPI_Comm comm) {
  if (communicators_key == MPI_KEYVAL_INVALID) {
    const auto destroy = [](MPI_Comm /*comm*/, int /*key*/, void *value, void * /*extra*/) {
      delete static_cast<Communicators *>(value);
      return MPI_SUCCESS;
    };
    SG_MPI(MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, destroy, &communicators_key, nullptr));
  }
  Communicators *communicators = nullptr;
  int found = 0;
  SG_MPI(MPI_Comm_get_attr(comm, communicators_key, static_cast<void *>(&communicators), &found));
  if (found == 0) {
    communicators = new Communicators;
    SG_MPI(MPI_Comm_set_attr(comm, communicators_key, communicators));
  }
  return *communicators;
}

void make_gpu_current() {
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
  if (!gpu_available()) return no_gpu;
  const RelaxedCapture relaxed;
  const QuietErrors errors;
  try {
    make_gpu_current();
    return "";
  } catch (const PetscFailure &) {
    // PetscFinalize() now shuts NVML down, and fails unless it has been started.
    if (void *start_nvml = dlsym(RTLD_DEFAULT, "nvmlInit_v2")) reinterpret_cast<int (*)()>(start_nvml)();
    return "CUDA cannot start (" + errors.message + ")";
  } catch (const Error &error) {
    return std::string("CUDA cannot start (") + error.what() + ")";
  }
}

bool may_have_gpu() {
#ifdef SHELLGRAPH_HAVE_CUDA
  static const bool has_driver = access("/dev/nvidiactl", F_OK) == 0;
  const char *visible = std::getenv("CUDA_VISIBLE_DEVICES");
  const bool hides_all = visible && (*visible == '\0' || *visible == '-');
  if (has_driver && !hides_all && !cuda_has_started()) return true;
#endif
  return gpu_available();
}

}  // namespace

bool has_usable_gpu() {
  if (!gpu_problem()) gpu_problem() = try_to_start_cuda();
  return gpu_problem()->empty();
}

const GpuSurvey &gpu_survey(MPI_Comm comm, Certainty certainty) {
  auto &surveys = communicators_of(comm).surveys;
  if (const auto known = surveys.find(certainty); known != surveys.end()) return known->second;
  const bool has_gpu = certainty == Certainty::full ? has_usable_gpu() : may_have_gpu();
  std::string problem = first_text(comm, has_gpu ? "" : gpu_problem().value_or(no_gpu));
  return surveys[certainty] = {std::move(problem), on_any_rank(comm, has_gpu)};
}

bool has_device_vectors() { return PetscDefined(HAVE_CUDA) && has_usable_gpu(); }

bool cuda_has_started() {
#ifdef SHELLGRAPH_CAPTURES_CALLBACKS
  if (PetscDeviceInitialized(PETSC_DEVICE_CUDA)) return true;
#endif
  return devices().count(Backend::graph) + devices().count(Backend::stream) > 0;
}

void select_gpu() {
  if (has_usable_gpu()) return make_gpu_current();
  if (gpu_available()) throw Error(Error::Kind::gpu, *gpu_problem());
}

bool application_is_capturing() {
  if (!has_usable_gpu()) return false;
  const RelaxedCapture relaxed;
  select_gpu();  // Without this, the question below would start CUDA on the first GPU on every rank.
  return legacy_stream_is_barred();
}

DevicePtr device_for(Backend backend) {
  DevicePtr &device = devices()[backend];
  if (!device) {
    if (backend != Backend::host) select_gpu();
    device = std::make_shared<Device>(backend);
  }
  return device;
}

Backend resolved_backend(MPI_Comm comm, const Options &options) {
  if (options.backend) return *options.backend;
  const GpuSurvey &survey = gpu_survey(comm, Certainty::full);
  require(survey.problem.empty() || !survey.some_rank_has_gpu, Error::Kind::unsupported,
          "Only some ranks have a GPU; check CUDA_VISIBLE_DEVICES");
  return survey.some_rank_has_gpu ? Backend::graph : Backend::host;
}

CommunicatorPtr existing_communicator(MPI_Comm comm, Backend backend, const Options &options) {
#ifdef SHELLGRAPH_HAVE_CUDA
  release_resources_of_ended_graphs();
#endif
  set_patience_after_failure(options.transport.timeout_in_seconds);
  note_backend(backend);
  const auto &known = communicators_of(comm).by_options;
  const auto found = known.find(key_of(backend, options.transport));
  if (found == known.end() || found->second->transport().has_timed_out()) return nullptr;
  found->second->device()->set_limit(options.memory_limit);
  return found->second;
}

CommunicatorPtr communicator_for(MPI_Comm comm, Backend backend, const Options &options) {
  CommunicatorPtr ranks = existing_communicator(comm, backend, options);
  if (!on_any_rank(comm, !ranks)) return ranks;
  auto &known = communicators_of(comm).by_options;
  ranks.reset();
  known.erase(key_of(backend, options.transport));
  together(comm, [&] {
    const DevicePtr device = device_for(backend);
    device->set_limit(options.memory_limit);
    ranks = std::make_shared<Communicator>(comm, device, options.transport);
    known[key_of(backend, options.transport)] = ranks;
  });
  if (ranks->ranks_taking_turns() > 1 && options.transport.transport == TransportKind::automatic)
    notice(comm, "ranks take turns on one GPU; under MPS (nvidia-cuda-mps-control -d) they would be many times faster");
  return ranks;
}

std::size_t memory_in_use() {
  std::size_t bytes = 0;
  for (const auto &entry : devices()) bytes += entry.second ? entry.second->bytes_in_use() : 0;
  return bytes;
}

void release_devices() {
#ifdef SHELLGRAPH_HAVE_CUDA
  release_resources_of_ended_graphs();
#endif
  devices().clear();
  gpu_problem().reset();
  if (communicators_key != MPI_KEYVAL_INVALID) SG_MPI(MPI_Comm_free_keyval(&communicators_key));
}

}  // namespace shellgraph
