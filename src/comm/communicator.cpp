#include "comm/communicator.hpp"

#include <algorithm>
#include <array>
#include <sstream>
#include <utility>

#include "comm/together.hpp"
#include "runtime/cuda.hpp"

namespace shellgraph {

Communicator::Duplicate::Duplicate(MPI_Comm parent) { SG_MPI(MPI_Comm_dup(parent, &handle)); }

Communicator::Duplicate::~Duplicate() {
  if (!mpi_is_finalized()) MPI_Comm_free(&handle);
}

Communicator::Communicator(MPI_Comm parent, DevicePtr device, const TransportOptions &options)
    : comm_(parent), device_(std::move(device)), timeout_in_seconds_(options.timeout_in_seconds) {
  SG_MPI(MPI_Comm_rank(comm(), &rank_));
  SG_MPI(MPI_Comm_size(comm(), &size_));
  if (size_ == 1) return;
  if (device_->is_gpu()) ranks_taking_turns_ = count_ranks_taking_turns();
  const bool one_node = on_one_node(options.ranks_per_node);
  if (options.transport == Transport::peer) {
    if (!one_node) throw Error(Error::Kind::unsupported, "-shellgraph_transport peer needs all ranks on one node");
    connect_peers();
  } else if (options.transport == Transport::automatic && device_->is_gpu() && one_node && !time_slices()) {
    try {
      connect_peers();
    } catch (const Error &) {  // The GPUs cannot reach each other, as all ranks now know.
      heartbeat_.reset();
      sum_mailboxes_.reset();
      mailboxes_.reset();
    }
  }
}

Communicator::~Communicator() {
  if (uses_peer() && timed_out()) mailboxes_->forbid_reuse();
}

bool Communicator::on_one_node(int ranks_per_node) const {
  MPI_Comm node = MPI_COMM_NULL;
  int node_size = 0;
  SG_MPI(MPI_Comm_split_type(comm(), MPI_COMM_TYPE_SHARED, rank_, MPI_INFO_NULL, &node));
  SG_MPI(MPI_Comm_size(node, &node_size));
  SG_MPI(MPI_Comm_free(&node));
  return node_size == size_ && (ranks_per_node <= 0 || ranks_per_node >= size_);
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
  std::vector<Uuid> gpus(size_);
  SG_MPI(MPI_Allgather(&properties.uuid, sizeof(Uuid), MPI_BYTE, gpus.data(), sizeof(Uuid), MPI_BYTE, comm()));
  const auto sharers = static_cast<int>(std::count(gpus.begin(), gpus.end(), gpus[rank_]));
  return largest_on_any_rank(comm(), has_mps == 0 ? sharers : 1);
#else
  return 1;
#endif
}

void Communicator::connect_peers() {
  mailboxes_ = std::make_unique<Mailboxes>(comm(), device_);
  sum_mailboxes_ = mailboxes_->open(static_cast<std::size_t>(size_) * PeerSum::slots_per_rank);
  together(comm(), [&] {
    sum_addresses_ = Buffer<Slot *>(device_, *sum_mailboxes_);
    sum_exchanges_ = Buffer<std::uint32_t>(device_, 1);
    heartbeat_ = std::make_unique<Heartbeat>(device_);
    expired_ = Buffer<int>(device_, 1);
    expired_host_copy_ = Buffer<int>(device_, 1, Memory::mapped);
  });
  const Watchdog watchdog{static_cast<std::uint64_t>(timeout_in_seconds_ * 1e9), heartbeat_->nanoseconds(),
                          expired_.data(), expired_host_copy_.data()};
  peer_sum_ = {rank_, size_, sum_addresses_.data(), sum_exchanges_.data(), watchdog};
}

bool Communicator::complete(MPI_Request *requests, int count) const {
  request_expired_ = request_expired_ || !complete_within(timeout_in_seconds_, requests, count);
  return !request_expired_;
}

void Communicator::exchange(std::vector<MPI_Request> &requests) const {
  const int count = static_cast<int>(requests.size());
  SG_MPI(MPI_Startall(count, requests.data()));
  if (complete(requests.data(), count)) return;
  for (auto &request : requests) {
    int done = 0;
    MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    if (done == 0) MPI_Cancel(&request);
  }
  check_no_timeout();
}

void Communicator::check_no_timeout() const {
  if (!timed_out()) return;
  std::ostringstream message;
  message << "Rank " << rank_ << " waited more than " << timeout_in_seconds_
          << " s for another rank inside a replay; -shellgraph_timeout sets the limit";
  throw Error(Error::Kind::mpi, message.str());
}

void Communicator::check_no_timeout_anywhere() const {
  if (uses_peer()) together(comm(), [&] { check_no_timeout(); });
}

}  // namespace shellgraph
