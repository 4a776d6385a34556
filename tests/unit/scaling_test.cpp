// What a rank sends and receives during a set-up, as the number of ranks grows and its own share stays the same.
#include "dense.hpp"
#include "operators/algebra/distributed.hpp"
#include "operators/diagonal.hpp"
#include "solvers/krylov_solve.hpp"

namespace {

struct Traffic {
  double messages, bytes;
  double collectives, collective_bytes;  // The latter are those that this rank receives.
} traffic;

int size_of(MPI_Comm comm) {
  int ranks = 0;
  MPI_Comm_size(comm, &ranks);
  return ranks;
}

double bytes_of(int count, MPI_Datatype type) {
  int size = 0;
  MPI_Type_size(type, &size);
  return 1.0 * count * size;
}

void note_collective(double bytes) {
  ++traffic.collectives;
  traffic.collective_bytes += bytes;
}

}  // namespace

// These are all the calls with which the layers below PETSc move data.
extern "C" int MPI_Isend(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
                         MPI_Request *request) {
  ++traffic.messages;
  traffic.bytes += bytes_of(count, datatype);
  return PMPI_Isend(buf, count, datatype, dest, tag, comm, request);
}

extern "C" int MPI_Allgather(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, int recvcount,
                             MPI_Datatype recvtype, MPI_Comm comm) {
  note_collective(size_of(comm) * bytes_of(recvcount, recvtype));
  return PMPI_Allgather(sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype, comm);
}

extern "C" int MPI_Alltoall(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf, int recvcount,
                            MPI_Datatype recvtype, MPI_Comm comm) {
  note_collective(size_of(comm) * bytes_of(recvcount, recvtype));
  return PMPI_Alltoall(sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype, comm);
}

extern "C" int MPI_Iallreduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                              MPI_Comm comm, MPI_Request *request) {
  note_collective(bytes_of(count, datatype));
  return PMPI_Iallreduce(sendbuf, recvbuf, count, datatype, op, comm, request);
}

namespace {

using namespace shellgraph;

constexpr Index rows_a_rank = 20;

// A tridiagonal matrix whose ends are joined, so that every rank has two neighbours.
DistributedMatrix ring(const Communicator &ranks) {
  const std::int64_t size = std::int64_t{rows_a_rank} * ranks.size(), first = std::int64_t{rows_a_rank} * ranks.rank();
  std::vector<Index> starts{0}, columns;
  Vector values;
  for (Index i = 0; i < rows_a_rank; ++i) {
    columns.insert(columns.end(), {i > 0 ? i - 1 : rows_a_rank, i, i + 1 < rows_a_rank ? i + 1 : rows_a_rank + 1});
    values.insert(values.end(), {Real(-1), Real(3), Real(-1)});
    starts.push_back(3 * (i + 1));
  }
  const DevicePattern local(ranks.device(), rows_a_rank, {starts.data(), columns.data()});
  return {{local, rows_a_rank, {(first + size - 1) % size, (first + rows_a_rank) % size}}, {ranks.device(), values}};
}

// Makes a transport and a Galerkin product, and solves with that. Gives the most that any rank has moved.
Traffic traffic_of_set_up_and_solve(MPI_Comm comm, int ranks_per_node) {
  traffic = {};
  const auto ranks = new_communicator({TransportKind::automatic, 300, ranks_per_node}, comm);
  const DistributedMatrix A = ring(*ranks);
  GalerkinProduct cube(ranks, A.pattern, A.pattern);
  const auto op = std::make_shared<SparseOperator>(ranks, cube.pattern());
  op->set_values(cube.values(A.values.data(), A.values.data(), cube.transpose().values(A.values.data()).data()).data(),
                 nullptr);
  const auto state = std::make_shared<KrylovState>(ranks->device());
  Settings settings{};
  settings.most_iterations = 2;
  state->set_settings(settings);
  const KrylovSolve solve(
      state,
      {{&methods::cg}, {op, std::make_shared<DiagonalOperator>(rows_a_rank)}, false, KrylovSolve::OnFailure::go_on});
  const Vector ones(rows_a_rank, Real(1));  // The rows of the matrix add up to 1.
  EXPECT_LE(largest_difference(applied(ranks, solve, ones), ones), rounding);
  double most[] = {traffic.messages, traffic.bytes, traffic.collectives, traffic.collective_bytes};
  keep_largest(comm, most, 4);
  return {most[0], most[1], most[2], most[3]};
}

TEST(Scaling, ARanksTrafficGrowsByAFewWordsForEachOtherRank) {
  const auto world = new_communicator({TransportKind::mpi_steps});
  if (world->size() < 8) GTEST_SKIP();
  for (const int ranks_per_node : {1, 2}) {
    std::map<int, Traffic> by_ranks;
    for (int ranks = 2; ranks <= world->size(); ranks *= 2) {
      OwnedComm part;
      MPI_Comm_split(MPI_COMM_WORLD, world->rank() < ranks ? 0 : MPI_UNDEFINED, 0, &part.comm);
      if (part.comm != MPI_COMM_NULL) by_ranks[ranks] = traffic_of_set_up_and_solve(part.comm, ranks_per_node);
    }
    if (world->rank() > 0) continue;
    const Traffic &base = by_ranks.at(4);  // From here on, a rank has two different neighbours.
    for (const auto &[ranks, moved] : by_ranks) {
      std::printf("%2d ranks, %d a node: %3.0f messages of %5.0f bytes, %3.0f collectives of %5.0f bytes\n", ranks,
                  ranks_per_node, moved.messages, moved.bytes, moved.collectives, moved.collective_bytes);
      constexpr double sums = 8, most_messages_of_a_sum = 7, tables = 32;
      EXPECT_LE(moved.messages, base.messages + sums * most_messages_of_a_sum);
      EXPECT_LE(moved.bytes, base.bytes + sums * most_messages_of_a_sum * 2 * sizeof(Scalar));
      EXPECT_LE(moved.collectives, base.collectives);
      EXPECT_LE(moved.collective_bytes, base.collective_bytes + tables * sizeof(std::int64_t) * ranks);
    }
  }
}

}  // namespace
