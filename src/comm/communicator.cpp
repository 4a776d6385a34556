#include "comm/communicator.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "comm/together.hpp"
#include "runtime/cuda.hpp"

namespace shellgraph {

Communicator::Communicator(MPI_Comm parent, DevicePtr device, const TransportOptions &options)
    : group_(std::make_shared<Group>(parent, std::move(device))), timeout_in_seconds_(options.timeout_in_seconds) {
  together(comm(), [&] {
    if (size() > 1 && group_->device->is_gpu()) ranks_taking_turns_ = count_ranks_taking_turns();
    transport_ = choose_transport(options);
  });
}

std::shared_ptr<Transport> Communicator::choose_transport(const TransportOptions &options) const {
  if (size() == 1) return std::make_shared<Transport>();
  const bool is_one_node = is_on_one_node(options.ranks_per_node);
  if (options.transport == TransportKind::peer) {
    if (!is_one_node) throw Error(Error::Kind::unsupported, "-shellgraph_transport peer needs all ranks on one node");
    return make_peer_transport(group_, timeout_in_seconds_);
  }
  // A kernel that waits for a rank which has to take turns with it on the GPU would wait out its whole turn.
  if (options.transport == TransportKind::automatic && device()->is_gpu() && is_one_node && ranks_taking_turns_ == 1) {
    try {
      std::shared_ptr<Transport> peer;
      together(comm(), [&] { peer = make_peer_transport(group_, timeout_in_seconds_); });
      return peer;
    } catch (const std::exception &) {  // The GPUs cannot reach each other. All ranks get an error, so all fall back.
    }
  }
  return make_mpi_transport(group_, timeout_in_seconds_);
}

bool Communicator::is_on_one_node(int ranks_per_node) const {
  MPI_Comm node = MPI_COMM_NULL;
  int node_size = 0;
  SG_MPI(MPI_Comm_split_type(comm(), MPI_COMM_TYPE_SHARED, rank(), MPI_INFO_NULL, &node));
  SG_MPI(MPI_Comm_size(node, &node_size));
  SG_MPI(MPI_Comm_free(&node));
  return node_size == size() && (ranks_per_node <= 0 || ranks_per_node >= size());
}

int Communicator::count_ranks_taking_turns() const {
#ifdef SHELLGRAPH_HAVE_CUDA
  using Uuid = std::array<char, sizeof(cudaUUID_t)>;
  int ordinal = 0;
  int has_mps = 0;
  cudaDeviceProp properties{};
  together(comm(), [&] {
    SG_CUDA(cudaGetDevice(&ordinal));
    SG_CUDA(cudaGetDeviceProperties(&properties, ordinal));
    SG_CUDA(cudaDeviceGetAttribute(&has_mps, cudaDevAttrMpsEnabled, ordinal));
  });
  std::vector<Uuid> gpus(size());
  expect_all_ranks(comm());
  SG_MPI(MPI_Allgather(&properties.uuid, sizeof(Uuid), MPI_BYTE, gpus.data(), sizeof(Uuid), MPI_BYTE, comm()));
  const auto sharers = static_cast<int>(std::count(gpus.begin(), gpus.end(), gpus[rank()]));
  return largest_on_any_rank(comm(), has_mps == 0 ? sharers : 1);
#else
  return 1;
#endif
}

std::unique_ptr<Halo> Communicator::create_halo(Index owned, const std::vector<std::int64_t> &ghosts) const {
  if (size() == 1) return nullptr;
  const HaloPlan plan(*group_, owned, ghosts);
  auto halo = transport_->create_halo(plan);
  return plan.neighbours.empty() ? nullptr : std::move(halo);
}

void Communicator::check_no_timeout() const {
  if (transport_->has_timed_out()) throw timeout_error(*group_, timeout_in_seconds_);
}

void Communicator::check_no_timeout_anywhere() const {
  if (transport_->waits_in_kernels()) together(comm(), [&] { check_no_timeout(); });
}

}  // namespace shellgraph
