#pragma once

#include <gtest/gtest.h>

#include "comm/sums.hpp"
#include "runtime/executor.hpp"

shellgraph::CommunicatorPtr new_communicator(shellgraph::TransportOptions options = {}, MPI_Comm comm = MPI_COMM_WORLD);

// Runs to the end, and gives the number of launches.
inline int replay(shellgraph::Executor &executor, const shellgraph::Device &device) {
  const int launches = executor.run(device.stream());
  device.wait();
  return launches;
}
