// How ranks exchange values in the middle of a program.
#pragma once

#include <memory>

#include "comm/halo_plan.hpp"
#include "comm/peer/protocol.hpp"
#include "runtime/program.hpp"

namespace shellgraph {

// Fetches a distributed vector's ghosts: the entries that this rank needs and others own.
class Halo {
 public:
  virtual ~Halo() = default;

  // Valid after the exchange.
  virtual const Scalar *ghosts() const = 0;
  // Whether the device would idle during an exchange unless it is given other work.
  virtual bool leaves_device_idle() const = 0;
  // `meanwhile` records work that does not need the ghosts.
  virtual void exchange(Program &program, const Scalar *x, const Program::Recording &meanwhile) const = 0;
};

// Tells the last kernel of a reduction how its sums reach the other ranks. By default there are none.
struct SumRoute {
  PeerSum peers;             // The kernel itself adds the other ranks' sums,
  Scalar *outbox = nullptr;  // or it leaves its own here, where a later step replaces them by the totals.
  int capacity = 0;
};

// This class is the transport of a rank on its own. The others derive from it.
class Transport : public std::enable_shared_from_this<Transport> {
 public:
  virtual ~Transport() = default;

  virtual const char *name() const { return ""; }
  // Collective.
  virtual std::unique_ptr<Halo> create_halo(const HaloPlan & /*plan*/) { return nullptr; }
  virtual SumRoute route_sum(Program & /*program*/, int /*capacity*/) { return {}; }
  // Follows the reduction's last kernel, if the route has an outbox.
  virtual void record_sum_of_outbox(Program & /*program*/, const SumRoute & /*route*/) {}

  // Whether kernels wait for other ranks. Such a kernel cannot throw at the time limit, so it passes NaN on.
  virtual bool waits_in_kernels() const { return false; }
  // After a timeout the ranks' counts of exchanges differ, and the transport must not be used again.
  virtual bool has_timed_out() const { return false; }
};

// Exchanges are host steps, so any MPI will do.
std::shared_ptr<Transport> make_mpi_transport(const GroupPtr &group, double timeout_in_seconds);
// Collective. Kernels write to the memory of the other ranks, which must all be on one node.
std::shared_ptr<Transport> make_peer_transport(const GroupPtr &group, double timeout_in_seconds);

Error timeout_error(const Group &group, double timeout_in_seconds);

}  // namespace shellgraph
