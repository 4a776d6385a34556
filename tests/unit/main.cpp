// Tests of the layers below PETSc. The argument names the backend.
#include "unit.hpp"

#include "comm/mpi.hpp"

namespace {
shellgraph::Backend backend = shellgraph::Backend::host;
}

shellgraph::CommunicatorPtr new_communicator(shellgraph::TransportOptions options, MPI_Comm comm) {
  return std::make_shared<shellgraph::Communicator>(comm, std::make_shared<shellgraph::Device>(backend), options);
}

int main(int argc, char **argv) {
  testing::InitGoogleTest(&argc, argv);
  MPI_Init(&argc, &argv);
  const std::string name = argc > 1 ? argv[1] : "host";
  if (name != "host") backend = name == "graph" ? shellgraph::Backend::graph : shellgraph::Backend::stream;
  const int status = name == "host" || shellgraph::gpu_available() ? RUN_ALL_TESTS() : 77;
  MPI_Finalize();
  return status;
}
