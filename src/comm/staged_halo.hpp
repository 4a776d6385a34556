// A halo whose entries are packed into one array, moved by a library, and unpacked from another.
#pragma once

#include "comm/transport.hpp"
#include "kernels/vector.hpp"

namespace shellgraph {

class StagedHalo : public Halo {
 public:
  // `memory` is where the library needs the two arrays.
  StagedHalo(const DevicePtr &device, const HaloPlan &plan, Memory memory)
      : neighbours_(plan.neighbours),
        outbox_(device, plan.send_indices.size(), memory),
        inbox_(device, plan.ghost_count, memory),
        send_indices_(device, plan.send_indices),
        ghost_places_(device, plan.ghost_places),
        arrives_in_place_(memory == Memory::device && plan.ghost_places.empty()),
        ghosts_(device, arrives_in_place_ ? 0 : plan.ghost_count) {}

  const Scalar *ghosts() const final { return arrives_in_place_ ? inbox_.data() : ghosts_.data(); }

  void exchange(Program &program, const Scalar *x, const Program::Recording &meanwhile) const final {
    const auto received = static_cast<Index>(ghosts_.size());
    gather(program, static_cast<Index>(outbox_.size()), send_indices_.data(), x, outbox_.data());
    record_transfer(program, meanwhile);
    if (ghost_places_.size() == 0) return copy(program, received, inbox_.data(), ghosts_.data());
    scatter(program, received, ghost_places_.data(), inbox_.data(), ghosts_.data());
  }

 protected:
  std::vector<HaloPlan::Neighbour> neighbours_;
  Buffer<Scalar> outbox_, inbox_;

 private:
  virtual void record_transfer(Program &program, const Program::Recording &meanwhile) const = 0;

  Buffer<Index> send_indices_, ghost_places_;
  bool arrives_in_place_;
  Buffer<Scalar> ghosts_;
};

}  // namespace shellgraph
