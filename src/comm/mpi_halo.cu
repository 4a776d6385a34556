// The halo exchange as a host step: persistent MPI requests on mapped buffers, so that any MPI will do.
#include "comm/halo.hpp"
#include "comm/together.hpp"
#include "kernels/launch.hpp"
#include "kernels/vector.hpp"

namespace shellgraph {
namespace {

void gather(Program &program, Index count, const Index *indices, const Scalar *from, Scalar *to) {
  for_each(program, count, [=] SG_HD(Index k) { to[k] = from[indices[k]]; });
}

class MpiHalo final : public Halo {
 public:
  MpiHalo(const CommunicatorPtr &ranks, const HaloPlan &plan)
      : ranks_(ranks),
        send_indices_(ranks->device(), plan.send_indices),
        outbox_(ranks->device(), plan.send_indices.size(), Memory::mapped),
        inbox_(ranks->device(), plan.ghost_count, Memory::mapped) {
    ghosts_ = Buffer<Scalar>(ranks->device(), plan.ghost_count);
    // All ranks run their exchanges in the same order, so one tag is enough.
    constexpr int tag = 1;
    for (const auto &from : plan.neighbours) {
      if (from.received == 0) continue;
      SG_MPI(MPI_Recv_init(inbox_.data() + from.first_ghost, from.received * reals_per_scalar, mpi_real(), from.rank,
                           tag, ranks->comm(), &requests_.emplace_back()));
    }
    for (const auto &to : plan.neighbours) {
      if (to.sent == 0) continue;
      SG_MPI(MPI_Send_init(outbox_.data() + to.first_sent, to.sent * reals_per_scalar, mpi_real(), to.rank, tag,
                           ranks->comm(), &requests_.emplace_back()));
    }
  }

  ~MpiHalo() override { free_requests(requests_); }

  bool leaves_device_idle() const override { return true; }

  void exchange(Program &program, const Scalar *x, const Program::Recording &meanwhile) const override {
    gather(program, static_cast<Index>(outbox_.size()), send_indices_.data(), x, outbox_.data());
    program.host([this] { ranks_->exchange(requests_); }, meanwhile);
    copy(program, static_cast<Index>(inbox_.size()), inbox_.data(), ghosts_.data());
  }

 private:
  CommunicatorPtr ranks_;
  Buffer<Index> send_indices_;
  Buffer<Scalar> outbox_;
  Buffer<Scalar> inbox_;
  mutable std::vector<MPI_Request> requests_;
};

}  // namespace

std::unique_ptr<Halo> create_mpi_halo(const CommunicatorPtr &ranks, const HaloPlan &plan) {
  std::unique_ptr<Halo> halo;
  together(ranks->comm(), [&] { halo = std::make_unique<MpiHalo>(ranks, plan); });
  return halo;
}

}  // namespace shellgraph
