#include "comm/mpi/relay.hpp"

#include <algorithm>
#include <chrono>

namespace shellgraph {
namespace {

using Neighbours = std::vector<HaloPlan::Neighbour>;

Index numbers_in(const Neighbours &neighbours, Index HaloPlan::Neighbour::*count) {
  Index total = 0;
  for (const auto &neighbour : neighbours) total += neighbour.*count;
  return std::max(total, 1);
}

Index sent_to(const Neighbours &neighbours) { return numbers_in(neighbours, &HaloPlan::Neighbour::sent); }
Index received_from(const Neighbours &neighbours) { return numbers_in(neighbours, &HaloPlan::Neighbour::received); }

}  // namespace

void advance_relay(Relay &relay) { relay.advance(); }

bool Relay::advance() {
  bool is_busy = false;
  for (RelayChannel *channel : channels_) is_busy |= channel->advance();
  return is_busy;
}

// The kernels' own time limit ends this loop if another rank has stopped.
void Relay::attend(StreamView stream, const std::function<void()> &now_and_then) {
  using Clock = std::chrono::steady_clock;
  // Asking CUDA takes as long as an exchange, so it is done only when the kernels have been silent for a while.
  constexpr std::chrono::microseconds silence(20), between_calls(1000);
  if (!stream) return;
  Clock::time_point last_sign = Clock::now(), last_call = last_sign;
  for (;;) {
    const bool is_busy = advance();
    const Clock::time_point now = Clock::now();
    const bool is_due = now - last_call > between_calls;
    if (is_busy) last_sign = now;
    if (!is_due && now - last_sign < silence) continue;
    if (is_idle(stream)) return synchronize(stream);
    last_sign = now;
    if (!is_due) continue;
    if (now_and_then) now_and_then();
    last_call = now;
  }
}

RelayChannel::RelayChannel(std::shared_ptr<Relay> relay, const DevicePtr &device, Index most_outgoing,
                           Index most_incoming)
    : outgoing_(most_outgoing),
      relay_(std::move(relay)),
      outbox_(device, mailbox_size(most_outgoing), Memory::mapped),
      inbox_(device, mailbox_size(most_incoming), Memory::mapped) {
  relay_->channels_.push_back(this);
}

RelayChannel::~RelayChannel() {
  auto &channels = relay_->channels_;
  channels.erase(std::find(channels.begin(), channels.end(), this));
}

bool RelayChannel::take(Index count) {
  for (; taken_ < count; ++taken_) {
    const Slot &slot = slot_in_turn(slots_for(outbox_.data(), taken_), exchange_);
    if (!slot.try_take<Reach::system>(exchange_, outgoing_[taken_])) return false;
  }
  return true;
}

void RelayChannel::answer(const Scalar *values, Index count) {
  for (Index k = 0; k < count; ++k) send(slots_for(inbox_.data(), k), exchange_, values[k]);
  ++exchange_;
  taken_ = 0;
  is_sent_ = false;
}

RelayedHalo::RelayedHalo(std::shared_ptr<Relay> relay, const Group &group, std::vector<HaloPlan::Neighbour> neighbours,
                         int signalling_teams)
    : RelayChannel(std::move(relay), group.device, signalling_teams > 0 ? signalling_teams : sent_to(neighbours),
                   signalling_teams > 0 ? 1 : received_from(neighbours)),
      neighbours_(std::move(neighbours)),
      is_bulk_(signalling_teams > 0),
      incoming_(is_bulk_ ? 1 : received_from(neighbours_)),
      bulk_outbox_(group.device, is_bulk_ ? sent_to(neighbours_) : 0, Memory::mapped),
      bulk_inbox_(group.device, is_bulk_ ? received_from(neighbours_) : 0, Memory::mapped),
      messages_(group.comm, halo_tag, 2 * neighbours_.size()) {}

// All ranks exchange their halos in the same order, and one at a time. So one tag is enough.
bool RelayedHalo::advance() {
  if (!is_sent_) {
    if (!take(static_cast<Index>(outgoing_.size()))) return taken_ > 0;
    const Scalar *outgoing = is_bulk_ ? bulk_outbox() : outgoing_.data();
    Scalar *incoming = is_bulk_ ? bulk_inbox() : incoming_.data();
    for (const auto &other : neighbours_) {
      messages_.receive(other.rank, incoming, other.received);
      messages_.send(other.rank, outgoing, other.sent);
      outgoing += other.sent;
      incoming += other.received;
    }
    is_sent_ = true;
  }
  if (messages_.have_ended()) answer(incoming_.data(), static_cast<Index>(incoming_.size()));
  return true;
}

RelayedSum::RelayedSum(std::shared_ptr<Relay> relay, const DevicePtr &device, MPI_Comm leaders, MessageTag tag)
    : RelayChannel(std::move(relay), device, MailboxSum::most_sums + 1, MailboxSum::most_sums),
      sum_(leaders, tag, MailboxSum::most_sums) {}

bool RelayedSum::advance() {
  if (!take(1)) return false;
  const auto count = static_cast<Index>(real_part(outgoing_.front()));
  if (!take(count + 1)) return true;
  if (!std::exchange(is_sent_, true)) sum_.start(outgoing_.data() + 1, count);
  if (sum_.advance()) answer(sum_.totals(), count);
  return true;
}

}  // namespace shellgraph
