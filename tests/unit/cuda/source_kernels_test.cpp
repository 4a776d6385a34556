// Code that NVRTC compiled, launched directly and as a copy of its captured node.
#include "runtime/cuda/source_kernels.hpp"

#include "../unit.hpp"
#include "runtime/cuda/graph.hpp"
#include "runtime/cuda/snapshot.hpp"

using namespace shellgraph;

namespace {

TEST(SourceKernels, ACompileErrorQuotesItsLine) {
  try {
    const SourceKernels kernels("extern \"C\" __global__ void wrong() {\n  missing = 1;\n}", {"wrong"});
    ADD_FAILURE() << "It compiled";
  } catch (const Error &error) {
    EXPECT_PRED_FORMAT2(testing::IsSubstring, "missing = 1;", error.what());
  }
}

TEST(SourceKernels, LaunchesAndItsSnapshotFollowsTheArguments) {
  const SourceKernels kernels("extern \"C\" __global__ void add(int *total, int step) { *total += step; }", {"add"});
  const DevicePtr device = new_communicator({}, MPI_COMM_SELF)->device();
  if (!device->is_gpu()) GTEST_SKIP();
  Buffer<int> total(device, 1, Memory::mapped);
  StreamView stream = device->stream();
  const auto add = [&](int step) {
    int *place = total.data();
    void *arguments[] = {&place, &step};
    kernels.launch("add", 1, 1, arguments, stream);
  };
  const auto snapshot_of = [&](int step) { return Snapshot(capture(stream, [&] { add(step); })); };
  add(1);
  const Snapshot twenty = snapshot_of(20);
  EXPECT_EQ(snapshot_of(20).parameters(), twenty.parameters());
  EXPECT_NE(snapshot_of(21).parameters(), twenty.parameters());
  EXPECT_EQ(snapshot_of(21).shape(), twenty.shape());
  ExecutableGraph copy;
  const UniqueGraph graph = empty_graph();
  GraphTail tail(graph.get(), false);
  twenty.add_to(tail);
  copy.assign(graph.get());
  copy.launch(stream);
  device->wait();
  EXPECT_EQ(*total.data(), 21);
}

}  // namespace
