// Exchanges inside kernels. This is the transport `peer` on one node, `mpi` if every rank is taken for a node of its
// own, and otherwise both at once.
#include "comm/peer/heartbeat.hpp"
#include "comm/peer/mailbox_halo.hpp"

namespace shellgraph {
namespace {

// All that one series of sums needs.
class SumChannel {
 public:
  // Collective.
  SumChannel(PostOffice &office, MessageTag tag) {
    const Node &node = *office.node;
    const DevicePtr &device = office.group->device;
    if (office.mailboxes) mailboxes_ = office.mailboxes->open(std::size_t{MailboxSum::most_sums} * node.size());
    together(office.group->comm, [&] {
      if (mailboxes_) addresses_ = Buffer<Slot *>(device, *mailboxes_);
      if (office.relay && node.rank() == 0) relayed_.emplace(office.relay, device, node.leaders(), tag);
      exchanges_ = Buffer<std::uint32_t>(device, 1);
    });
    sum = {node.rank(),
           node.size(),
           addresses_.data(),
           office.relay != nullptr,
           relayed_ ? relayed_->mail() : RelayedMail(),
           exchanges_.data(),
           office.watchdog};
  }

  MailboxSum sum;

 private:
  Mailboxes::Addresses mailboxes_;
  Buffer<Slot *> addresses_;
  std::optional<RelayedSum> relayed_;
  Buffer<std::uint32_t> exchanges_;
};

class MailboxTransport final : public Transport {
 public:
  MailboxTransport(const GroupPtr &group, const NodePtr &node, double timeout_in_seconds) {
    const DevicePtr &device = group->device;
    office_.group = group;
    office_.node = node;
    together(group->comm, [&] {
      if (node->is_any_shared()) office_.mailboxes.emplace(group, node);
      if (node->size() < group->size) office_.relay = std::make_shared<Relay>();
      heartbeat_ = std::make_unique<Heartbeat>(device);
      limit_ = Buffer<std::uint64_t>(device, 1, Memory::mapped);
      expired_ = Buffer<int>(device, 1);
      expired_host_copy_ = Buffer<int>(device, 1, Memory::mapped);
    });
    MailboxTransport::set_timeout(timeout_in_seconds);
    office_.watchdog = {limit_.data(), heartbeat_->nanoseconds(), expired_.data(), expired_host_copy_.data(),
                        office_.relay.get()};
    sums_.emplace(office_, sum_tag);
    if (office_.relay) overlapped_sums_.emplace(office_, overlapped_sum_tag);
  }

  ~MailboxTransport() override {
    if (office_.mailboxes && MailboxTransport::has_timed_out()) office_.mailboxes->forbid_reuse();
  }

  const char *name() const override { return !office_.relay ? "peer" : office_.mailboxes ? "peer+mpi" : "mpi"; }

  std::unique_ptr<Halo> create_halo(const HaloPlan &plan) override {
    return make_mailbox_halo({shared_from_this(), &office_}, plan);
  }

  SumRoute route_sum(Program & /*program*/, int capacity) override { return {sums_->sum, nullptr, capacity}; }
  void record_rest_of_sum(Program &program, const SumRoute & /*route*/) override { program.end_wait(office_.relay); }

  std::optional<MailboxSum> overlapped_sum() const override {
    return overlapped_sums_ ? std::optional(overlapped_sums_->sum) : std::nullopt;
  }

  bool is_direct() const override { return !office_.relay; }
  bool waits_in_kernels() const override { return true; }
  bool has_timed_out() const override { return *expired_host_copy_.data() != 0; }
  void set_timeout(double seconds) override { *limit_.data() = static_cast<std::uint64_t>(seconds * 1e9); }

 private:
  PostOffice office_;
  std::unique_ptr<Heartbeat> heartbeat_;
  Buffer<std::uint64_t> limit_;
  Buffer<int> expired_, expired_host_copy_;
  std::optional<SumChannel> sums_, overlapped_sums_;
};

}  // namespace

TransportPtr make_mailbox_transport(const GroupPtr &group, const NodePtr &node, double timeout_in_seconds) {
  return std::make_shared<MailboxTransport>(group, node, timeout_in_seconds);
}

}  // namespace shellgraph
