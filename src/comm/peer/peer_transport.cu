// Exchanges inside kernels, which write into the other ranks' mailboxes and then poll their own.
#include <algorithm>

#include "comm/peer/heartbeat.hpp"
#include "comm/peer/mailboxes.hpp"
#include "comm/together.hpp"
#include "comm/transport.hpp"

namespace shellgraph {
namespace {

// Waiting blocks must leave room for the kernels of ranks that share the GPU.
constexpr Index most_blocks = 32;

#ifdef __CUDACC__
__global__ void __launch_bounds__(block_size) exchange_kernel(Guard guard, PeerHalo halo, const Scalar *x) {
  if (begin_kernel(guard)) halo(Team{static_cast<int>(threadIdx.x), block_size}, blockIdx.x, gridDim.x, x);
}
#endif

class PeerTransport final : public Transport {
 public:
  PeerTransport(const GroupPtr &group, double timeout_in_seconds)
      : group_(group),
        mailboxes_(group->comm, group->device),
        sum_mailboxes_(mailboxes_.open(static_cast<std::size_t>(group->size) * PeerSum::slots_per_rank)) {
    const DevicePtr &device = group->device;
    together(group->comm, [&] {
      sum_addresses_ = Buffer<Slot *>(device, *sum_mailboxes_);
      sum_exchanges_ = Buffer<std::uint32_t>(device, 1);
      heartbeat_ = std::make_unique<Heartbeat>(device);
      expired_ = Buffer<int>(device, 1);
      expired_host_copy_ = Buffer<int>(device, 1, Memory::mapped);
    });
    watchdog_ = {static_cast<std::uint64_t>(timeout_in_seconds * 1e9), heartbeat_->nanoseconds(), expired_.data(),
                 expired_host_copy_.data()};
  }

  ~PeerTransport() override {
    if (has_timed_out()) mailboxes_.forbid_reuse();
  }

  const char *name() const override { return "peer"; }
  std::unique_ptr<Halo> create_halo(const HaloPlan &plan) override;
  SumRoute route_sum(Program & /*program*/, int capacity) override {
    return {{group_->rank, group_->size, sum_addresses_.data(), sum_exchanges_.data(), watchdog_}, nullptr, capacity};
  }
  bool waits_in_kernels() const override { return true; }
  bool has_timed_out() const override { return *expired_host_copy_.data() != 0; }

  const Group &group() const { return *group_; }
  Mailboxes &mailboxes() { return mailboxes_; }
  const Watchdog &watchdog() const { return watchdog_; }

 private:
  GroupPtr group_;
  Mailboxes mailboxes_;
  Mailboxes::Addresses sum_mailboxes_;
  Buffer<Slot *> sum_addresses_;
  Buffer<std::uint32_t> sum_exchanges_;
  std::unique_ptr<Heartbeat> heartbeat_;
  Buffer<int> expired_, expired_host_copy_;
  Watchdog watchdog_{};
};

class MailboxHalo final : public Halo {
 public:
  MailboxHalo(PeerTransport &transport, const HaloPlan &plan) : transport_(transport.shared_from_this()) {
    const Group &group = transport.group();
    // The ghosts come first in a mailbox, then one slot for each neighbour that has nothing to send.
    Index slots = plan.ghost_count;
    std::vector<Index> slot_in_mine(group.size);
    for (const auto &from : plan.neighbours)
      slot_in_mine[from.rank] = from.received > 0 ? from.first_received : slots++;
    std::vector<Index> slot_in_theirs(group.size);
    expect_all_ranks(group.comm);
    SG_MPI(MPI_Alltoall(slot_in_mine.data(), 1, MPI_INT32_T, slot_in_theirs.data(), 1, MPI_INT32_T, group.comm));
    mailboxes_ = transport.mailboxes().open(slots);

    std::vector<Index> indices;
    std::vector<Slot *> targets;
    for (const auto &to : plan.neighbours) {
      for (Index k = 0; k < std::max(to.sent, 1); ++k) {
        indices.push_back(to.sent > 0 ? plan.send_indices[to.first_sent + k] : -1);
        targets.push_back((*mailboxes_)[to.rank] + slot_in_theirs[to.rank] + k);
      }
    }
    const auto sent = static_cast<Index>(indices.size());
    blocks_ = std::clamp(divide_up(std::max(sent, slots), block_size), 1, most_blocks);
    together(group.comm, [&] {
      ghosts_ = Buffer<Scalar>(group.device, plan.ghost_count);
      ghost_places_ = Buffer<Index>(group.device, plan.ghost_places);
      send_indices_ = Buffer<Index>(group.device, indices);
      send_slots_ = Buffer<Slot *>(group.device, targets);
      exchanges_ = Buffer<std::uint32_t>(group.device, blocks_);
    });
    halo_ = {
        sent,           send_indices_.data(), send_slots_.data(), plan.ghost_count,    slots, (*mailboxes_)[group.rank],
        ghosts_.data(), ghost_places_.data(), exchanges_.data(),  transport.watchdog()};
  }

  const Scalar *ghosts() const override { return ghosts_.data(); }
  bool leaves_device_idle() const override { return false; }

  void exchange(Program &program, const Scalar *x, const Program::Recording &meanwhile) const override {
    meanwhile();
    program.kernel([this, x](const Launch &launch) {
#ifdef __CUDACC__
      if (launch.on_gpu()) return launch_kernel(launch, exchange_kernel, blocks_, block_size, halo_, x);
#endif
      if (launch.guard.open()) halo_(Team{}, 0, 1, x);
    });
  }

 private:
  std::shared_ptr<Transport> transport_;
  Mailboxes::Addresses mailboxes_;
  Buffer<Scalar> ghosts_;
  Buffer<Index> ghost_places_;
  Buffer<Index> send_indices_;
  Buffer<Slot *> send_slots_;
  Buffer<std::uint32_t> exchanges_;
  int blocks_;
  PeerHalo halo_{};
};

std::unique_ptr<Halo> PeerTransport::create_halo(const HaloPlan &plan) {
  return std::make_unique<MailboxHalo>(*this, plan);
}

}  // namespace

std::shared_ptr<Transport> make_peer_transport(const GroupPtr &group, double timeout_in_seconds) {
  return std::make_shared<PeerTransport>(group, timeout_in_seconds);
}

}  // namespace shellgraph
