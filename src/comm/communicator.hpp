// The ranks that run a program, with the transport that suits them.
#pragma once

#include <memory>

#include "comm/transport.hpp"

namespace shellgraph {

enum class TransportKind { automatic, mpi, peer };

struct TransportOptions {
  TransportKind transport = TransportKind::automatic;
  double timeout_in_seconds = default_timeout_in_seconds;
  // If positive, treats every so many ranks as a node of their own.
  int ranks_per_node = 0;
};

class Communicator {
 public:
  // Collective.
  Communicator(MPI_Comm parent, DevicePtr device, const TransportOptions &options);

  MPI_Comm comm() const { return group_->comm; }
  int rank() const { return group_->rank; }
  int size() const { return group_->size; }
  const DevicePtr &device() const { return group_->device; }
  Transport &transport() const { return *transport_; }

  // The most ranks that take turns on one GPU. Under MPS they would run side by side.
  int ranks_taking_turns() const { return ranks_taking_turns_; }

  // Collective. See HaloPlan for the arguments. Gives null on a rank without neighbours.
  std::unique_ptr<Halo> create_halo(Index owned, const std::vector<std::int64_t> &ghosts) const;

  void check_no_timeout() const;
  // Collective, after a replay. A kernel that has timed out passes NaN on, which the other ranks would take for data.
  void check_no_timeout_anywhere() const;

 private:
  bool is_on_one_node(int ranks_per_node) const;
  int count_ranks_taking_turns() const;
  std::shared_ptr<Transport> choose_transport(const TransportOptions &options) const;

  GroupPtr group_;
  double timeout_in_seconds_;
  int ranks_taking_turns_ = 1;
  std::shared_ptr<Transport> transport_;
};

using CommunicatorPtr = std::shared_ptr<Communicator>;

}  // namespace shellgraph
