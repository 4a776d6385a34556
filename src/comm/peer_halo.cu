// The halo exchange as one kernel, which writes into the neighbours' mailboxes and then polls its own.
#include <algorithm>

#include "comm/halo.hpp"
#include "comm/together.hpp"

namespace shellgraph {
namespace {

// Waiting blocks must leave room for the kernels of ranks that share the GPU.
constexpr Index most_blocks = 32;

#ifdef __CUDACC__
__global__ void __launch_bounds__(block_size) exchange_kernel(Guard guard, PeerHalo halo, const Scalar *x) {
  if (begin_kernel(guard)) halo(Team{static_cast<int>(threadIdx.x), block_size}, blockIdx.x, gridDim.x, x);
}
#endif

class MailboxHalo final : public Halo {
 public:
  MailboxHalo(const CommunicatorPtr &ranks, const HaloPlan &plan) : ranks_(ranks) {
    // The ghosts come first in a mailbox, then one slot for each neighbour that has nothing to send.
    Index slots = plan.ghost_count;
    std::vector<Index> slot_in_mine(ranks->size());
    for (const auto &from : plan.neighbours) slot_in_mine[from.rank] = from.received > 0 ? from.first_ghost : slots++;
    std::vector<Index> slot_in_theirs(ranks->size());
    SG_MPI(MPI_Alltoall(slot_in_mine.data(), 1, MPI_INT32_T, slot_in_theirs.data(), 1, MPI_INT32_T, ranks->comm()));
    mailboxes_ = ranks->mailboxes().open(slots);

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
    together(ranks->comm(), [&] {
      ghosts_ = Buffer<Scalar>(ranks->device(), plan.ghost_count);
      send_indices_ = Buffer<Index>(ranks->device(), indices);
      send_slots_ = Buffer<Slot *>(ranks->device(), targets);
      exchanges_ = Buffer<std::uint32_t>(ranks->device(), blocks_);
    });
    halo_ = {sent,
             send_indices_.data(),
             send_slots_.data(),
             plan.ghost_count,
             slots,
             (*mailboxes_)[ranks->rank()],
             ghosts_.data(),
             exchanges_.data(),
             ranks->peer_sum().watchdog};
  }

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
  CommunicatorPtr ranks_;
  Mailboxes::Addresses mailboxes_;
  Buffer<Index> send_indices_;
  Buffer<Slot *> send_slots_;
  Buffer<std::uint32_t> exchanges_;
  int blocks_;
  PeerHalo halo_{};
};

}  // namespace

std::unique_ptr<Halo> create_peer_halo(const CommunicatorPtr &ranks, const HaloPlan &plan) {
  return std::make_unique<MailboxHalo>(ranks, plan);
}

}  // namespace shellgraph
