// How ranks exchange values in the middle of a program.
#pragma once

#include <memory>
#include <optional>

#include "comm/halo_plan.hpp"
#include "comm/node.hpp"
#include "comm/peer/protocol.hpp"
#include "runtime/program.hpp"

namespace shellgraph {

// Fetches a distributed vector's ghosts: the entries that this rank needs and others own.
class Halo {
 public:
  virtual ~Halo() = default;
  // Valid after the exchange.
  virtual const Scalar *ghosts() const = 0;
  // Computing a product's interior rows during the exchange takes more kernels, which a smaller matrix does not repay.
  virtual std::size_t fewest_entries_to_overlap() const = 0;
  // `meanwhile` records kernels that do not need the ghosts. It may be null.
  virtual void exchange(Program &program, const Scalar *x, const Program::Recording &meanwhile) const = 0;
  // For a kernel that makes the exchange by itself. Null if no kernel can.
  virtual const MailboxExchange *by_mail() const { return nullptr; }
};

// Tells the last kernel of a reduction how its sums reach the other ranks. By default there are none.
struct SumRoute {
  MailboxSum by_mail;        // The kernel itself adds the other ranks' sums,
  Scalar *outbox = nullptr;  // or it leaves its own here, where a later step replaces them by the totals.
  int capacity = 0;
};

// This class is the transport of a rank on its own. The others derive from it.
class Transport : public std::enable_shared_from_this<Transport> {
 public:
  virtual ~Transport() = default;
  virtual const char *name() const { return ""; }

  // Collective. It may give null on a rank without neighbours.
  virtual std::unique_ptr<Halo> create_halo(const HaloPlan & /*plan*/) { return nullptr; }
  virtual SumRoute route_sum(Program & /*program*/, int /*capacity*/) { return {}; }
  // Follows the reduction's last kernel.
  virtual void record_rest_of_sum(Program & /*program*/, const SumRoute & /*route*/) {}
  // A second way for sums, which other exchanges may pass. Nothing if that would not pay.
  virtual std::optional<MailboxSum> overlapped_sum() const { return std::nullopt; }

  // Whether every exchange goes straight from GPU to GPU, which takes only a few microseconds.
  virtual bool is_direct() const { return false; }
  // Whether kernels wait for other ranks. Such a kernel cannot throw at the time limit, so it passes NaN on.
  virtual bool waits_in_kernels() const { return false; }
  // Whether a rank may still be sending after its replay has ended. It must not drop the transport then.
  virtual bool sends_in_background() const { return false; }
  // After a timeout the ranks' counts of exchanges differ, and the transport must not be used again.
  virtual bool has_timed_out() const { return false; }
  // While no program runs.
  virtual void set_timeout(double /*seconds*/) {}
};

using TransportPtr = std::shared_ptr<Transport>;

// Exchanges are host steps.
TransportPtr make_steps_transport(const GroupPtr &group, double timeout_in_seconds);

// Collective. Kernels write to the memory of the other ranks on `node`, and the host relays the rest by MPI.
TransportPtr make_mailbox_transport(const GroupPtr &group, const NodePtr &node, double timeout_in_seconds);

// Collective. If `ranks_per_node` is positive, NCCL is told that every so many ranks are a host of their own.
TransportPtr make_nccl_transport(const GroupPtr &group, int ranks_per_node, double timeout_in_seconds);

Error timeout_error(const Group &group, double timeout_in_seconds);

}  // namespace shellgraph
