// Exchanges as host steps, which cut the graph: MPI messages from and to host memory that kernels use in place.
#include <algorithm>

#include "comm/mpi/messages.hpp"
#include "comm/staged_halo.hpp"

namespace shellgraph {
namespace {

class StepsTransport final : public Transport {
 public:
  StepsTransport(GroupPtr group, double timeout_in_seconds)
      : group_(std::move(group)), timeout_in_seconds_(timeout_in_seconds) {}

  const char *name() const override { return "mpi_steps"; }
  std::unique_ptr<Halo> create_halo(const HaloPlan &plan) override;
  SumRoute route_sum(Program &program, int capacity) override {
    return {{}, program.allocate<Scalar>(capacity, Memory::mapped), capacity};
  }
  void record_rest_of_sum(Program &program, const SumRoute &route) override;
  bool has_timed_out() const override { return has_timed_out_; }

  const Group &group() const { return *group_; }
  std::shared_ptr<StepsTransport> share() { return {shared_from_this(), this}; }

  // At the time limit, this cancels the exchange and throws.
  template <class Exchange>
  void complete(Exchange &exchange, bool (Exchange::*has_ended)()) {
    has_timed_out_ = has_timed_out_ || !poll_within(timeout_in_seconds_, [&] { return (exchange.*has_ended)(); });
    if (!has_timed_out_) return;
    exchange.cancel();
    throw timeout_error(*group_, timeout_in_seconds_);
  }

 private:
  GroupPtr group_;
  double timeout_in_seconds_;
  bool has_timed_out_ = false;
};

class StepsHalo final : public StagedHalo {
 public:
  StepsHalo(StepsTransport &transport, const HaloPlan &plan)
      : StagedHalo(transport.group().device, plan, Memory::mapped),
        transport_(transport.share()),
        messages_(transport.group().comm, halo_tag, 2 * plan.neighbours.size()) {}

  std::size_t fewest_entries_to_overlap() const override { return 200'000; }

 private:
  void record_transfer(Program &program, const Program::Recording &meanwhile) const override {
    const auto transfer = [this] {
      for (const auto &from : neighbours_)
        messages_.receive(from.rank, inbox_.data() + from.first_received, from.received);
      for (const auto &to : neighbours_) messages_.send(to.rank, outbox_.data() + to.first_sent, to.sent);
      transport_->complete(messages_, &Messages::have_ended);
    };
    meanwhile ? program.host(transfer, meanwhile) : program.host(transfer);
  }

  std::shared_ptr<StepsTransport> transport_;
  mutable Messages messages_;
};

std::unique_ptr<Halo> StepsTransport::create_halo(const HaloPlan &plan) {
  std::unique_ptr<Halo> halo;
  together(group_->comm, [&] {
    if (!plan.neighbours.empty()) halo = std::make_unique<StepsHalo>(*this, plan);
  });
  return halo;
}

void StepsTransport::record_rest_of_sum(Program &program, const SumRoute &route) {
  program.host([self = share(), sum = std::make_shared<OrderedSum>(group_->comm, sum_tag, route.capacity), route] {
    sum->start(route.outbox, route.capacity);
    self->complete(*sum, &OrderedSum::advance);
    std::copy_n(sum->totals(), route.capacity, route.outbox);
  });
}

}  // namespace

std::shared_ptr<Transport> make_steps_transport(const GroupPtr &group, double timeout_in_seconds) {
  return std::make_shared<StepsTransport>(group, timeout_in_seconds);
}

}  // namespace shellgraph
