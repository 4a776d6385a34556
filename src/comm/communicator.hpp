// The ranks that run a program, and the transport between them.
#pragma once

#include <memory>
#include <string>

#include "comm/heartbeat.hpp"
#include "comm/mailboxes.hpp"
#include "runtime/buffer.hpp"

namespace shellgraph {

enum class Transport { automatic, mpi, peer };

struct TransportOptions {
  Transport transport = Transport::automatic;
  double timeout_in_seconds = default_timeout_in_seconds;
  // If positive, treats every so many ranks as a node of their own.
  int ranks_per_node = 0;
};

class Communicator {
 public:
  // Collective.
  Communicator(MPI_Comm parent, DevicePtr device, const TransportOptions &options);
  Communicator(const Communicator &) = delete;
  Communicator &operator=(const Communicator &) = delete;
  ~Communicator();

  MPI_Comm comm() const { return comm_.handle; }
  int rank() const { return rank_; }
  int size() const { return size_; }
  const DevicePtr &device() const { return device_; }

  bool uses_peer() const { return mailboxes_ != nullptr; }
  bool uses_mpi() const { return size_ > 1 && !uses_peer(); }
  // The most ranks that take turns on one GPU, which MPS would cure.
  int ranks_taking_turns() const { return ranks_taking_turns_; }
  bool time_slices() const { return ranks_taking_turns_ > 1; }

  Mailboxes &mailboxes() const { return *mailboxes_; }
  const PeerSum &peer_sum() const { return peer_sum_; }

  // Starts persistent requests and completes them, or at the time limit cancels them and throws.
  void exchange(std::vector<MPI_Request> &requests) const;
  // False at the time limit.
  bool complete(MPI_Request *requests, int count) const;
  bool timed_out() const { return request_expired_ || (uses_peer() && *expired_host_copy_.data() != 0); }
  void check_no_timeout() const;
  // Collective, after a replay. With `peer`, a rank that has timed out passes NaN on, which others would take for data.
  void check_no_timeout_anywhere() const;

 private:
  struct Duplicate {
    explicit Duplicate(MPI_Comm parent);
    Duplicate(const Duplicate &) = delete;
    Duplicate &operator=(const Duplicate &) = delete;
    ~Duplicate();
    MPI_Comm handle = MPI_COMM_NULL;
  };

  bool on_one_node(int ranks_per_node) const;
  int count_ranks_taking_turns() const;
  void connect_peers();

  Duplicate comm_;
  DevicePtr device_;
  int rank_ = 0;
  int size_ = 1;
  int ranks_taking_turns_ = 1;
  double timeout_in_seconds_;
  mutable bool request_expired_ = false;

  std::unique_ptr<Mailboxes> mailboxes_;
  Mailboxes::Addresses sum_mailboxes_;
  Buffer<Slot *> sum_addresses_;
  Buffer<std::uint32_t> sum_exchanges_;
  std::unique_ptr<Heartbeat> heartbeat_;
  Buffer<int> expired_;
  Buffer<int> expired_host_copy_;
  PeerSum peer_sum_;
};

using CommunicatorPtr = std::shared_ptr<Communicator>;

}  // namespace shellgraph
