// Some ranks, and the device on which each of them runs programs.
#pragma once

#include <memory>

#include "comm/together.hpp"
#include "runtime/device.hpp"

namespace shellgraph {

struct Group {
  // Collective. The group gets a duplicate of the communicator, so that its messages never meet anybody else's.
  Group(MPI_Comm parent, DevicePtr device) : device(std::move(device)) {
    expect_all_ranks(parent);
    SG_MPI(MPI_Comm_dup(parent, &comm));
    rank = rank_in(comm);
    size = ranks_of(comm);
  }
  Group(const Group &) = delete;
  Group &operator=(const Group &) = delete;
  ~Group() {
    if (!mpi_is_finalized()) MPI_Comm_free(&comm);
  }

  DevicePtr device;
  MPI_Comm comm = MPI_COMM_NULL;
  int rank = 0;
  int size = 1;
};

using GroupPtr = std::shared_ptr<const Group>;

}  // namespace shellgraph
