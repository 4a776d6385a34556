// Exchanges by NCCL, from and to the GPU's memory.
#include <cstdlib>
#include <future>
#include <optional>
#include <string>

#include "comm/nccl/exchange_watch.hpp"
#include "comm/nccl/library.hpp"
#include "comm/staged_halo.hpp"

namespace shellgraph {
namespace {

// NCCL reads this once in a process, and then takes the way between nodes for ranks with different values.
void pretend_to_be_host(int number) { setenv("NCCL_HOSTID", ("shellgraph-node-" + std::to_string(number)).c_str(), 0); }

class NcclTransport final : public Transport, public Attendant {
 public:
  NcclTransport(GroupPtr group, int ranks_per_node, double timeout_in_seconds)
      : group_(std::move(group)), timeout_in_seconds_(timeout_in_seconds) {
    const QuietArithmetic quiet;
    Nccl::Identity identity{};
    together(group_->comm, [&] {
      if (!group_->device->is_gpu())
        throw Error(Error::Kind::unsupported, "-shellgraph_transport nccl needs the graph or the stream backend");
      if (ranks_per_node > 0) pretend_to_be_host(rank_in(MPI_COMM_WORLD) / ranks_per_node);
      nccl_ = &Nccl::get();
      watch_.emplace(group_->device);
      side_stream_ = Stream(Stream::Kind::independent);
      if (group_->rank == 0) nccl_->check(nccl_->get_identity(&identity), "cannot start");
    });
    SG_MPI(MPI_Bcast(&identity, sizeof(identity), MPI_BYTE, 0, group_->comm));
    together(group_->comm,
             [&] { nccl_->check(nccl_->join(&comm_, group_->size, identity, group_->rank), "refuses these ranks"); });
  }

  // Ending NCCL in the orderly way would wait for the other ranks, which drop their transports at different times.
  ~NcclTransport() override {
    if (comm_ && !has_timed_out_) nccl_->abort(comm_);
  }

  const char *name() const override { return "nccl"; }
  std::unique_ptr<Halo> create_halo(const HaloPlan &plan) override;

  SumRoute route_sum(Program &program, int capacity) override {
    return {{}, program.allocate<Scalar>(capacity), capacity};
  }

  void record_rest_of_sum(Program &program, const SumRoute &route) override {
    const auto add = [this, route](StreamView stream) {
      const QuietArithmetic quiet;
      const std::size_t reals = std::size_t{reals_per_scalar} * route.capacity;
      Nccl::Comm joined = comm();
      watch_->around(stream, [&] {
        nccl_->check(nccl_->reduce(route.outbox, route.outbox, reals, Nccl::real_type, Nccl::sum, joined, stream),
                     "cannot add");
      });
    };
    program.collective(add, share());
  }

  bool sends_in_background() const override { return true; }
  bool has_timed_out() const override { return has_timed_out_; }
  void set_timeout(double seconds) override { timeout_in_seconds_ = seconds; }

  // NCCL's kernels have no time limit of their own, and only an abort ends them. That call then goes on waiting until
  // all graphs that hold them are gone, so it gets a thread.
  void attend(StreamView stream, const std::function<void()> & /*now_and_then*/) override {
    if (!has_timed_out_ && watch_->wait(timeout_in_seconds_, [&] { return is_idle(stream); }))
      return synchronize(stream);
    if (!std::exchange(has_timed_out_, true)) aborting_ = std::async(std::launch::async, nccl_->abort, comm_);
    poll_within(default_timeout_in_seconds, [&] { return is_idle(stream); });
    throw timeout_error(*group_, timeout_in_seconds_);
  }

  void exchange(const std::vector<HaloPlan::Neighbour> &neighbours, const Scalar *outbox, Scalar *inbox,
                StreamView stream) const {
    const QuietArithmetic quiet;
    Nccl::Comm joined = comm();
    watch_->around(stream, [&] {
      nccl_->check(nccl_->start_group(), "cannot exchange");
      for (const auto &other : neighbours) {  // Ending the group reports any error in it.
        const std::size_t sent = other.sent * reals_per_scalar, received = other.received * reals_per_scalar;
        if (sent > 0) nccl_->send(outbox + other.first_sent, sent, Nccl::real_type, other.rank, joined, stream);
        if (received > 0)
          nccl_->receive(inbox + other.first_received, received, Nccl::real_type, other.rank, joined, stream);
      }
      nccl_->check(nccl_->end_group(), "cannot exchange");
    });
  }

  const Group &group() const { return *group_; }
  StreamView side_stream() const { return side_stream_.view(); }
  std::shared_ptr<NcclTransport> share() { return {shared_from_this(), this}; }

 private:
  Nccl::Comm comm() const {
    if (has_timed_out_) throw timeout_error(*group_, timeout_in_seconds_);
    return comm_;
  }

  GroupPtr group_;
  double timeout_in_seconds_;
  const Nccl *nccl_ = nullptr;
  Nccl::Comm comm_ = nullptr;
  Stream side_stream_;
  std::optional<ExchangeWatch> watch_;
  bool has_timed_out_ = false;
  std::future<Nccl::Status> aborting_;
};

class NcclHalo final : public StagedHalo {
 public:
  NcclHalo(NcclTransport &transport, const HaloPlan &plan)
      : StagedHalo(transport.group().device, plan, Memory::device), transport_(transport.share()) {}

  std::size_t fewest_entries_to_overlap() const override { return 500'000; }

  void transfer(StreamView stream) const { transport_->exchange(neighbours_, outbox_.data(), inbox_.data(), stream); }

 private:
  // Every rank records two collectives, since their number decides how loops are run.
  void record_transfer(Program &program, const Program::Recording &meanwhile) const override {
    StreamView side = meanwhile ? transport_->side_stream() : nullptr;
    const auto start = [this, side](StreamView stream) {
      if (side) Event().order(stream, side);
      transfer(side ? side : stream);
    };
    program.collective(start, transport_);
    if (meanwhile) meanwhile();
    program.collective([side](StreamView stream) { side ? Event().order(side, stream) : void(); }, transport_);
  }

  std::shared_ptr<NcclTransport> transport_;
};

// NCCL connects two ranks at their first exchange, and blocks until both are there. Here all of them are.
std::unique_ptr<Halo> NcclTransport::create_halo(const HaloPlan &plan) {
  std::unique_ptr<NcclHalo> halo;
  together(group_->comm, [&] { halo = std::make_unique<NcclHalo>(*this, plan); });
  together(group_->comm, [&] {
    halo->transfer(group_->device->stream());
    attend(group_->device->stream(), nullptr);
  });
  return halo;
}

}  // namespace

TransportPtr make_nccl_transport(const GroupPtr &group, int ranks_per_node, double timeout_in_seconds) {
  return std::make_shared<NcclTransport>(group, ranks_per_node, timeout_in_seconds);
}

}  // namespace shellgraph
