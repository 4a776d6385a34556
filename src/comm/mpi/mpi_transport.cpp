// Exchanges as host steps: persistent MPI requests on host memory that kernels read and write in place.
#include <algorithm>

#include "comm/together.hpp"
#include "comm/transport.hpp"
#include "kernels/vector.hpp"

namespace shellgraph {
namespace {

class MpiTransport final : public Transport {
 public:
  MpiTransport(GroupPtr group, double timeout_in_seconds)
      : group_(std::move(group)), timeout_in_seconds_(timeout_in_seconds) {}

  const char *name() const override { return "mpi"; }
  std::unique_ptr<Halo> create_halo(const HaloPlan &plan) override;
  SumRoute route_sum(Program &program, int capacity) override {
    return {{}, program.allocate<Scalar>(capacity, Memory::mapped), capacity};
  }
  void record_sum_of_outbox(Program &program, const SumRoute &route) override;
  bool has_timed_out() const override { return has_timed_out_; }

  const Group &group() const { return *group_; }
  std::shared_ptr<MpiTransport> share() { return {shared_from_this(), this}; }

  // Calls `give_up` and throws at the time limit.
  template <class GiveUp>
  void complete(MPI_Request *requests, int count, const GiveUp &give_up) {
    has_timed_out_ = has_timed_out_ || !complete_within(timeout_in_seconds_, requests, count);
    if (!has_timed_out_) return;
    give_up();
    throw timeout_error(*group_, timeout_in_seconds_);
  }

 private:
  GroupPtr group_;
  double timeout_in_seconds_;
  bool has_timed_out_ = false;
};

// Messages that are sent and received again and again. All ranks exchange in the same order, so one tag is enough.
class Messages {
 public:
  explicit Messages(MpiTransport &transport) : transport_(transport.share()) {}
  Messages(const Messages &) = delete;
  Messages &operator=(const Messages &) = delete;
  ~Messages() {
    if (mpi_is_finalized()) return;
    for (auto &request : requests_) MPI_Request_free(&request);
  }

  void add_receive(int rank, Scalar *values, Index count) { add(MPI_Recv_init, rank, values, count); }
  void add_send(int rank, const Scalar *values, Index count) { add(MPI_Send_init, rank, values, count); }

  void exchange() {
    const int count = static_cast<int>(requests_.size());
    SG_MPI(MPI_Startall(count, requests_.data()));
    transport_->complete(requests_.data(), count, [&] {
      for (auto &request : requests_) {
        int done = 0;
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        if (done == 0) MPI_Cancel(&request);
      }
    });
  }

 private:
  template <class Initialize, class Values>
  void add(Initialize initialize, int rank, Values values, Index count) {
    constexpr int tag = 1;
    if (count == 0) return;
    SG_MPI(initialize(values, count * reals_per_scalar, mpi_real(), rank, tag, transport_->group().comm,
                      &requests_.emplace_back()));
  }

  std::shared_ptr<MpiTransport> transport_;
  std::vector<MPI_Request> requests_;
};

class MpiHalo final : public Halo {
 public:
  MpiHalo(MpiTransport &transport, const HaloPlan &plan)
      : send_indices_(transport.group().device, plan.send_indices),
        ghost_places_(transport.group().device, plan.ghost_places),
        outbox_(transport.group().device, plan.send_indices.size(), Memory::mapped),
        inbox_(transport.group().device, plan.ghost_count, Memory::mapped),
        ghosts_(transport.group().device, plan.ghost_count),
        messages_(transport) {
    for (const auto &from : plan.neighbours)
      messages_.add_receive(from.rank, inbox_.data() + from.first_received, from.received);
    for (const auto &to : plan.neighbours) messages_.add_send(to.rank, outbox_.data() + to.first_sent, to.sent);
  }

  const Scalar *ghosts() const override { return ghosts_.data(); }
  bool leaves_device_idle() const override { return true; }

  void exchange(Program &program, const Scalar *x, const Program::Recording &meanwhile) const override {
    const auto received = static_cast<Index>(inbox_.size());
    gather(program, static_cast<Index>(outbox_.size()), send_indices_.data(), x, outbox_.data());
    program.host([this] { messages_.exchange(); }, meanwhile);
    if (ghost_places_.size() == 0) return copy(program, received, inbox_.data(), ghosts_.data());
    scatter(program, received, ghost_places_.data(), inbox_.data(), ghosts_.data());
  }

 private:
  Buffer<Index> send_indices_, ghost_places_;
  Buffer<Scalar> outbox_, inbox_, ghosts_;
  mutable Messages messages_;
};

// A few ranks send their sums straight to each other, which takes the time of one message instead of a tree's.
class DirectSum {
 public:
  static constexpr int most_ranks = 8;

  DirectSum(MpiTransport &transport, const SumRoute &route)
      : route_(route),
        by_rank_(static_cast<std::size_t>(transport.group().size) * route.capacity),
        own_(&by_rank_[transport.group().rank * route.capacity]),
        messages_(transport) {
    for (int rank = 0; rank < transport.group().size; ++rank) {
      if (rank == transport.group().rank) continue;
      messages_.add_receive(rank, &by_rank_[rank * route.capacity], route.capacity);
      messages_.add_send(rank, own_, route.capacity);
    }
  }

  void add() {
    std::copy_n(route_.outbox, route_.capacity, own_);
    messages_.exchange();
    std::fill_n(route_.outbox, route_.capacity, Scalar(0));
    for (std::size_t k = 0; k < by_rank_.size(); ++k) route_.outbox[k % route_.capacity] += by_rank_[k];
  }

 private:
  SumRoute route_;
  std::vector<Scalar> by_rank_;
  Scalar *own_;
  Messages messages_;
};

void add_by_collective(MpiTransport &transport, const SumRoute &route) {
  auto buffer = std::make_unique<std::vector<Scalar>>(route.outbox, route.outbox + route.capacity);
  MPI_Request request = MPI_REQUEST_NULL;
  SG_MPI(MPI_Iallreduce(MPI_IN_PLACE, buffer->data(), route.capacity * reals_per_scalar, mpi_real(), MPI_SUM,
                        transport.group().comm, &request));
  // A collective cannot be cancelled, so after a timeout MPI keeps the buffer.
  transport.complete(&request, 1, [&] { [[maybe_unused]] const auto *left_to_mpi = buffer.release(); });
  std::copy(buffer->begin(), buffer->end(), route.outbox);
}

std::unique_ptr<Halo> MpiTransport::create_halo(const HaloPlan &plan) {
  std::unique_ptr<Halo> halo;
  together(group_->comm, [&] { halo = std::make_unique<MpiHalo>(*this, plan); });
  return halo;
}

void MpiTransport::record_sum_of_outbox(Program &program, const SumRoute &route) {
  if (group_->size > DirectSum::most_ranks)
    return program.host([self = share(), route] { add_by_collective(*self, route); });
  program.host([sum = std::make_shared<DirectSum>(*this, route)] { sum->add(); });
}

}  // namespace

std::shared_ptr<Transport> make_mpi_transport(const GroupPtr &group, double timeout_in_seconds) {
  return std::make_shared<MpiTransport>(group, timeout_in_seconds);
}

}  // namespace shellgraph
