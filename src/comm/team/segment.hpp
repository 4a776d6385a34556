// Host memory that the ranks of a team share, and that their owner has pinned.
//
// It is a file without a name, which the other ranks open through the owner's descriptor. So it takes no room in
// /dev/shm, only the same user can open it, and it goes when the last rank does, however that ends.
#pragma once

#include <cstddef>

#include "comm/mpi.hpp"
#include "runtime/device.hpp"

namespace shellgraph {

class Segment {
 public:
  // Collective on `all`, of which `team` is a part. Throws AgreedShortage if any team cannot have one.
  Segment(MPI_Comm all, MPI_Comm team, const Device &device, std::size_t bytes);

  char *data() const { return mapping_.data; }

 private:
  struct Mapping {
    Mapping() = default;
    Mapping(const Mapping &) = delete;
    Mapping &operator=(const Mapping &) = delete;
    ~Mapping();

    char *data = nullptr;
    std::size_t bytes = 0;
    bool is_pinned = false;
  };

  Mapping mapping_;
};

}  // namespace shellgraph
