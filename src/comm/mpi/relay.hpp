// Carries kernels' mail between nodes. A kernel puts its numbers into host memory and waits. The thread that has
// launched it polls that memory, exchanges the numbers by MPI, and writes the answer back. So a graph runs whole, with
// any MPI and without a thread.
#pragma once

#include <memory>
#include <vector>

#include "comm/halo_plan.hpp"
#include "comm/mpi/messages.hpp"
#include "comm/peer/protocol.hpp"

namespace shellgraph {

class RelayChannel;

class Relay final : public Attendant {
 public:
  void attend(StreamView stream, const std::function<void()> &now_and_then) override;
  // Does what can be done without waiting. Says whether any exchange is under way.
  bool advance();

 private:
  friend class RelayChannel;
  std::vector<RelayChannel *> channels_;
};

// One kind of exchange, which kernels make again and again.
class RelayChannel {
 public:
  RelayChannel(std::shared_ptr<Relay> relay, const DevicePtr &device, Index most_outgoing, Index most_incoming);
  RelayChannel(const RelayChannel &) = delete;
  RelayChannel &operator=(const RelayChannel &) = delete;
  virtual ~RelayChannel();

  RelayedMail mail() const { return {outbox_.data(), inbox_.data()}; }
  // See Relay::advance().
  virtual bool advance() = 0;

 protected:
  // Takes what the kernel has posted so far. Says whether the first `count` numbers are now in `outgoing_`.
  bool take(Index count);
  // Ends the exchange.
  void answer(const Scalar *values, Index count);

  std::vector<Scalar> outgoing_;
  Index taken_ = 0;
  bool is_sent_ = false;

 private:
  std::shared_ptr<Relay> relay_;
  Buffer<Slot> outbox_, inbox_;
  std::uint32_t exchange_ = 1;
};

// The neighbours' entries follow each other in both mailboxes. If there are none, a mailbox has one unused number.
// With `signalling_teams`, the entries are bulk mail instead, and the mailboxes hold only signals.
class RelayedHalo final : public RelayChannel {
 public:
  RelayedHalo(std::shared_ptr<Relay> relay, const Group &group, std::vector<HaloPlan::Neighbour> neighbours,
              int signalling_teams);
  bool advance() override;

  Scalar *bulk_outbox() const { return bulk_outbox_.data(); }
  Scalar *bulk_inbox() const { return bulk_inbox_.data(); }

 private:
  std::vector<HaloPlan::Neighbour> neighbours_;
  bool is_bulk_;
  std::vector<Scalar> incoming_;
  Buffer<Scalar> bulk_outbox_, bulk_inbox_;
  Messages messages_;
};

class RelayedSum final : public RelayChannel {
 public:
  RelayedSum(std::shared_ptr<Relay> relay, const DevicePtr &device, MPI_Comm leaders, MessageTag tag);
  bool advance() override;

 private:
  OrderedSum sum_;
};

}  // namespace shellgraph
