#include <random>

#include "operators/probing.hpp"
#include "operators/sparse/sparse.hpp"
#include "unit.hpp"

using namespace shellgraph;

namespace {

struct Counts {
  int outer, inner, inner_total, even, after_stop;
};

// Five outer trips, the k-th with k inner ones. Both loops stop in the middle of their bodies.
Counts *record_nested_loops(Program &program, const std::function<void()> &host_code) {
  auto *counts = program.allocate<Counts>(1, Memory::mapped);
  const Condition outer = program.new_condition(), inner = program.new_condition(), is_even = program.new_condition();
  once(program, [=] SG_HD() {
    *counts = {};
    outer.set(true);
  });
  program.loop(outer, [&] {
    once(program, [=] SG_HD() {
      outer.set(++counts->outer <= 5);
      is_even.set(counts->outer % 2 == 0);
      inner.set(true);
      counts->inner = 0;
    });
    program.when(is_even, [&] { once(program, [=] SG_HD() { ++counts->even; }); });
    program.loop(inner, [&] {
      if (host_code) program.host(host_code);
      once(program, [=] SG_HD() {
        ++counts->inner_total;
        inner.set(++counts->inner < counts->outer);
      });
      once(program, [=] SG_HD() { counts->after_stop += counts->inner == counts->outer ? 1 : 0; });
    });
  });
  return counts;
}

TEST(Runtime, LoopsAndBranchesWithAndWithoutHostSteps) {
  for (const bool has_host_step : {false, true}) {
    int host_steps = 0;
    const auto program = std::make_shared<Recorder>(new_communicator({}, MPI_COMM_SELF));
    const Counts *counts =
        record_nested_loops(*program, has_host_step ? [&] { ++host_steps; } : std::function<void()>());
    Executor executor(program);
    for (int run = 1; run <= 2; ++run) {
      const int launches = replay(executor, *program->device());
      EXPECT_EQ(launches > 1, has_host_step && program->device()->backend() == Backend::graph);
      EXPECT_EQ(counts->inner_total, 15);
      EXPECT_EQ(counts->even, 2);
      EXPECT_EQ(counts->after_stop, 0);
      EXPECT_EQ(host_steps, has_host_step ? 15 * run : 0);
    }
  }
}

const Scalar *record_sum_of_indices(Recorder &record, Index size) {
  auto *total = record.allocate<Scalar>(1, Memory::mapped);
  reduce<1>(
      record, size, [] SG_HD(Index i, Scalar * sum) { sum[0] += Real(i % 7); },
      [=] SG_HD(const Scalar *sum) { *total = sum[0]; });
  return total;
}

TEST(Kernels, SumsOfEverySize) {
  for (const Index size : {0, 1, 255, 257, 70'000, 1'000'003}) {
    const auto record = std::make_shared<Recorder>(new_communicator({TransportKind::mpi}));
    const Scalar *total = record_sum_of_indices(*record, size);
    Executor executor(record);
    const Index expected = (size / 7 * 21 + size % 7 * (size % 7 - 1) / 2) * record->ranks().size();
    for (int run = 0; run < 2; ++run) {
      replay(executor, *record->device());
      EXPECT_EQ(real_part(*total), expected) << size;
    }
  }
}

TEST(Kernels, SparseRowsOfVeryDifferentLengths) {
  constexpr Index rows = 301, columns = 3000;
  std::minstd_rand random(1);
  std::vector<Index> starts{0}, indices;
  std::vector<Scalar> values, x(columns, Scalar(NAN)), expected(rows);
  for (Index column = 1; column < columns; ++column) x[column] = Real(random() % 9);  // Padding must not read x[0].
  for (Index row = 0; row < rows; ++row) {
    const auto length = static_cast<Index>(row == 77      ? columns - 1
                                           : row % 5 == 0 ? 0
                                                          : random() % (row < 150 ? 8 : 90));
    for (Index k = 0; k < length; ++k) {
      indices.push_back(1 + k * ((columns - 1) / length));
      expected[row] += values.emplace_back(Real(random() % 9)) * x[indices.back()];
    }
    starts.push_back(static_cast<Index>(indices.size()));
  }
  const auto ranks = new_communicator({}, MPI_COMM_SELF);
  SparseOperator matrix(ranks, {rows, columns, {starts.data(), indices.data()}, {}, {}});
  matrix.upload_values(values.data(), nullptr);
  EXPECT_TRUE(apply_once(ranks, matrix, {ranks->device(), x}).download() == expected);
}

TEST(Kernels, SlicesOfABandShareTheirOffsets) {
  constexpr Index rows = 3200;
  std::vector<Index> starts, indices;
  for (Index row = 0; row <= rows; ++row) starts.push_back(2 * row);
  for (Index k = 0; k < 2 * rows; ++k) indices.push_back(k / 2 + k % 2);
  const DevicePtr device = new_communicator({}, MPI_COMM_SELF)->device();
  const SlicedMatrix matrix(device, rows + 1, false, DevicePattern(device, rows, {starts.data(), indices.data()}));
  EXPECT_EQ(matrix.stored_offsets(), 2U * warp_size);
}

}  // namespace
