#include "comm/communicator.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "comm/gpu_lease.hpp"
#include "comm/together.hpp"
#include "runtime/cuda.hpp"
#include "runtime/hash.hpp"

namespace shellgraph {

Communicator::Communicator(MPI_Comm parent, DevicePtr device, const TransportOptions &options)
    : group_(std::make_shared<Group>(parent, std::move(device))), timeout_in_seconds_(options.timeout_in_seconds) {
  together(comm(), [&] {
    if (size() > 1) node_ = std::make_shared<Node>(*group_, options.ranks_per_node);
    if (size() > 1 && group_->device->is_gpu()) count_ranks_on_each_gpu();
    transport_ = choose_transport(options);
  });
}

// Gives null on all ranks if the transport fails its test, or if it cannot be made and nobody has asked for it.
TransportPtr Communicator::tested(const char *name, bool is_demanded, const std::function<TransportPtr()> &make) {
  constexpr double shortest_test = 2, longest_test = 10;  // Seconds. The ranks load their first kernels in it.
  TransportPtr transport;
  std::string problem;
  try {
    together(comm(), [&] {
      transport = make();
      transport->set_timeout(std::clamp(timeout_in_seconds_, shortest_test, longest_test));
      if (!delivers_patterns(*group_, *node_, *transport)) problem = "a test pattern did not arrive whole";
      transport->set_timeout(timeout_in_seconds_);
    });
  } catch (const std::exception &error) {  // All ranks get one, but only some may know the cause.
    if (is_demanded || dynamic_cast<const AgreedShortage *>(&error)) throw;
    problem = first_text(comm(), is_failure_elsewhere(error) ? "" : error.what());
    if (problem.empty()) throw;
  }
  if (problem.empty()) return transport;
  setbacks_ += (setbacks_.empty() ? "" : "; ") + std::string(name) + " is not used: " + problem;
  return nullptr;
}

TransportPtr Communicator::choose_transport(const TransportOptions &options) {
  if (size() == 1) return std::make_shared<Transport>();
  const TransportKind asked = options.transport;
  const bool is_automatic = asked == TransportKind::automatic, is_one_node = node_->size() == size();
  if (asked == TransportKind::peer && !is_one_node)
    throw Error(Error::Kind::unsupported, "-shellgraph_transport peer needs all ranks on one node");
  // A kernel that waits for a rank which has to take turns with it on the GPU would wait out its whole turn.
  const bool may_wait = ranks_taking_turns_ == 1;
  const bool is_free_choice = is_automatic && may_wait && (device()->is_gpu() || !is_one_node);
  const auto by_mail = [&](const NodePtr &node) { return make_mailbox_transport(group_, node, timeout_in_seconds_); };

  TransportPtr found;
  if (asked == TransportKind::peer || (is_free_choice && node_->is_any_shared()))
    found = tested("peer", !is_automatic, [&] { return by_mail(node_); });
  if (!found && (is_free_choice || (may_wait && (asked == TransportKind::mpi || asked == TransportKind::peer))))
    found = tested("mpi", false, [&] { return by_mail(std::make_shared<Node>(*group_, 1)); });
  if (!found && (asked == TransportKind::nccl || (is_free_choice && device()->is_gpu())))
    found = tested("nccl", !is_automatic,
                   [&] { return make_nccl_transport(group_, options.ranks_per_node, timeout_in_seconds_); });
  return found ? found : make_steps_transport(group_, timeout_in_seconds_);
}

void Communicator::count_ranks_on_each_gpu() {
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
  const Node real(*group_, 0);
  std::vector<Uuid> gpus(real.size());
  expect_all_ranks(comm());
  SG_MPI(MPI_Allgather(&properties.uuid, sizeof(Uuid), MPI_BYTE, gpus.data(), sizeof(Uuid), MPI_BYTE, real.comm()));
  const auto sharers = static_cast<int>(std::count(gpus.begin(), gpus.end(), gpus[real.rank()]));
  ranks_taking_turns_ = largest_on_any_rank(comm(), has_mps == 0 ? sharers : 1);
  if (has_mps != 0) device()->note_sharers(sharers);
  // The ranks outside this communicator cannot be asked, so any of them may be on this GPU too.
  const int outsiders = std::max(ranks_of(MPI_COMM_WORLD) - size(), 0);
  ranks_side_by_side_ = largest_on_any_rank(comm(), has_mps == 0 ? 1 : sharers + outsiders);
  const bool takes_lease =
      has_mps != 0 && std::find(gpus.begin(), gpus.end(), gpus[real.rank()]) - gpus.begin() == real.rank();
  if (takes_lease)
    gpu_lease_ = GpuLease::take(std::to_string(Hash().add_bytes(&properties.uuid, sizeof(Uuid)).value()));
  allows_resident_kernels_ = !on_any_rank(comm(), takes_lease && !gpu_lease_);
  if (!allows_resident_kernels_) gpu_lease_.reset();
#endif
}

std::unique_ptr<Halo> Communicator::create_halo(Index owned, const std::vector<std::int64_t> &ghosts) const {
  if (size() == 1) return nullptr;
  return transport_->create_halo(HaloPlan(*group_, owned, ghosts));
}

Latencies Communicator::measure_latencies() const {
  return size() == 1 ? Latencies{} : shellgraph::measure_latencies(*group_, *node_, *transport_);
}

void Communicator::check_no_timeout() const {
  if (transport_->has_timed_out()) throw timeout_error(*group_, timeout_in_seconds_);
}

void Communicator::check_no_timeout_anywhere() const {
  if (transport_->waits_in_kernels() || transport_->sends_in_background())
    together(comm(), [&] { check_no_timeout(); });
}

}  // namespace shellgraph
