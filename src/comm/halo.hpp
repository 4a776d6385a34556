// Fetches the entries of a distributed vector that other ranks own.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "comm/communicator.hpp"
#include "runtime/program.hpp"

namespace shellgraph {

class Halo {
 public:
  // Collective. `ghosts` are global indices, in ascending order. Gives null on a rank without neighbours.
  static std::unique_ptr<Halo> create(const CommunicatorPtr &ranks, Index owned,
                                      const std::vector<std::int64_t> &ghosts);
  virtual ~Halo() = default;

  // Valid after the exchange.
  const Scalar *ghosts() const { return ghosts_.data(); }
  // Whether the device would idle during an exchange unless it is given other work.
  virtual bool leaves_device_idle() const = 0;
  // `meanwhile` records work that does not need the ghosts.
  virtual void exchange(Program &program, const Scalar *x, const Program::Recording &meanwhile) const = 0;

 protected:
  Buffer<Scalar> ghosts_;
};

// Who sends what to whom. A rank is its neighbours' neighbour, even if entries flow one way only.
struct HaloPlan {
  struct Neighbour {
    int rank;
    Index first_sent, sent;
    Index first_ghost, received;
  };

  HaloPlan(const Communicator &ranks, Index owned, const std::vector<std::int64_t> &ghosts);

  Index ghost_count;
  std::vector<Neighbour> neighbours;
  std::vector<Index> send_indices;
};

std::unique_ptr<Halo> create_mpi_halo(const CommunicatorPtr &ranks, const HaloPlan &plan);
std::unique_ptr<Halo> create_peer_halo(const CommunicatorPtr &ranks, const HaloPlan &plan);

}  // namespace shellgraph
