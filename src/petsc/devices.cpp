#include "petsc/devices.hpp"

#include <petscdevice.h>
#include <unistd.h>

#include <cstdlib>
#include <map>
#include <tuple>

#include "comm/together.hpp"
#include "petsc/report.hpp"

#ifdef SHELLGRAPH_HAVE_CUDA
#include "runtime/cuda/graph.hpp"
#endif
#if defined(OPEN_MPI) && __has_include(<mpi-ext.h>)
#include <mpi-ext.h>
#endif

namespace shellgraph {
namespace {

using Communicators = std::map<std::tuple<Backend, Transport, double, int>, CommunicatorPtr>;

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

}  // namespace

bool has_device_vectors() { return PetscDefined(HAVE_CUDA) && gpu_available(); }

bool cuda_has_started() {
#ifdef SHELLGRAPH_CAPTURES_CALLBACKS
  if (PetscDeviceInitialized(PETSC_DEVICE_CUDA)) return true;
#endif
  return devices().count(Backend::graph) + devices().count(Backend::stream) > 0;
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

void allow_plain_mpi() {
#ifdef SHELLGRAPH_CAPTURES_CALLBACKS
#if defined(MPIX_CUDA_AWARE_SUPPORT) && MPIX_CUDA_AWARE_SUPPORT
  if (MPIX_Query_cuda_support() != 0) return;
#endif
  if (!PetscDeviceInitialized(PETSC_DEVICE_CUDA) && !bool_option(nullptr, "-use_gpu_aware_mpi")) {
    use_gpu_aware_mpi = PETSC_FALSE;
  }
#endif
}

void select_gpu() {
  if (!gpu_available()) return;
#ifdef SHELLGRAPH_CAPTURES_CALLBACKS
  allow_plain_mpi();
  PetscDeviceContext context = nullptr;
  SG_PETSC(PetscDeviceInitialize(PETSC_DEVICE_CUDA));
  SG_PETSC(PetscDeviceContextGetCurrentContext(&context));
#elif defined(SHELLGRAPH_HAVE_CUDA)
  int gpus = 0;
  int rank = 0;
  SG_CUDA(cudaGetDeviceCount(&gpus));
  SG_MPI(MPI_Comm_rank(PETSC_COMM_WORLD, &rank));
  PetscInt chosen = rank % gpus;
  SG_PETSC(PetscOptionsGetInt(nullptr, nullptr, "-device_select", &chosen, nullptr));
  SG_CUDA(cudaSetDevice(static_cast<int>(chosen)));
#endif
}

bool application_is_capturing() {
  if (!gpu_available()) return false;
  const RelaxedCapture relaxed;
  select_gpu();  // Or asking would start CUDA on the first GPU, on every rank.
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

CommunicatorPtr communicator_for(MPI_Comm comm, const Options &options) {
#ifdef SHELLGRAPH_HAVE_CUDA
  release_resources_of_ended_graphs();
#endif
  const Backend backend = options.resolved_backend(comm);
  const TransportOptions &transport = options.transport;
  set_patience_after_failure(transport.timeout_in_seconds);
  CommunicatorPtr &ranks =
      communicators_of(comm)[{backend, transport.transport, transport.timeout_in_seconds, transport.ranks_per_node}];
  // After a timeout the ranks' exchange counts differ, so they start afresh.
  if (ranks && on_any_rank(comm, ranks->timed_out())) ranks.reset();
  if (!ranks) {
    DevicePtr device;
    together(comm, [&] { device = device_for(backend); });
    ranks = std::make_shared<Communicator>(comm, device, transport);
    if (ranks->time_slices() && transport.transport == Transport::automatic) {
      notice(comm,
             "ranks take turns on one GPU; under MPS (nvidia-cuda-mps-control -d) they would be many times faster");
    }
  }
  ranks->device()->set_limit(options.memory_limit);
  note_backend(backend);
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
  if (communicators_key != MPI_KEYVAL_INVALID) SG_MPI(MPI_Comm_free_keyval(&communicators_key));
}

}  // namespace shellgraph
