#include "tuning/cost_model.hpp"

#include <gtest/gtest.h>

namespace {

using namespace shellgraph;

enum class Kind { diagonal, factors, multigrid, on_host };

Cost preconditioner_cost(Kind kind, double rows, double levels) {
  if (kind == Kind::on_host) return Cost::host_step(rows);
  if (kind == Kind::factors) return Cost::triangular_solve(7 * rows, levels);
  Cost cost = Cost::vector_passes(1, rows);
  if (kind == Kind::diagonal) cost.iterations_an_edge = 0.16;
  for (double size = rows; kind == Kind::multigrid && size > 50; size /= 10)
    cost +=
        Cost::sparse_product(15 * size).repeated(5) + Cost::sparse_product(4 * size) + Cost::sparse_product(4 * size);
  return cost;
}

// CG on a seven-point stencil.
Workload cube(double edge, Kind preconditioner, bool on_gpu, double levels = 0) {
  const double rows = edge * edge * edge;
  Workload work;
  work.iteration = Cost::sparse_product(7 * rows) + Cost::vector_passes(3, rows) + Cost::sums(3, rows) +
                   preconditioner_cost(preconditioner, rows, levels);
  work.stock_uses_gpu = on_gpu;
  work.global_rows = rows;
  work.start_up_seconds = on_gpu ? 0 : CostModel::cuda_start_up_seconds;
  return work;
}

// How many solves of so many iterations are left to PETSc before one is recorded.
int stock_solves(Workload work, double iterations, bool keeps_matrix, int most = 1000) {
  CostModel model;
  int count = 0;
  for (; count < most && !model.choose(work).records; ++count) {
    model.note_stock_solve(work, iterations);
    work.has_new_values = !keeps_matrix;
  }
  return count;
}

TEST(CostModel, RecordsASmallGpuProblemAtOnce) {
  for (const Kind kind : {Kind::diagonal, Kind::on_host}) EXPECT_EQ(stock_solves(cube(22, kind, true), 50, false), 0);
}

TEST(CostModel, ADearRecordingWaitsForASecondSolve) {
  EXPECT_EQ(stock_solves(cube(100, Kind::multigrid, true), 15, true), 1);
  EXPECT_EQ(stock_solves(cube(100, Kind::factors, true), 200, true), 1);
}

TEST(CostModel, LeavesAShortLargeSolveToPetsc) {
  for (const bool on_gpu : {true, false}) {
    Workload work = cube(100, Kind::diagonal, on_gpu);
    work.most_iterations = 5;
    EXPECT_FALSE(CostModel().choose(work).records);
  }
}

TEST(CostModel, NewFactorsForEachShortSolvePayOnlyAfterMany) {
  const int left_to_petsc = stock_solves(cube(100, Kind::factors, true, 298), 10, false);
  EXPECT_GT(left_to_petsc, 20);
  EXPECT_LT(left_to_petsc, 200);
}

TEST(CostModel, LongChainsMakeNewFactorsPayAndTheGpuLoseToTheCpu) {
  EXPECT_LT(stock_solves(cube(25, Kind::factors, true, 500), 5, false),
            stock_solves(cube(25, Kind::factors, true), 5, false));
  EXPECT_EQ(stock_solves(cube(25, Kind::factors, false, 25 * 25 * 25), 100, true, 100), 100);
}

TEST(CostModel, GuessesTheRestOfASolveFromItsLaterNorms) {
  EXPECT_EQ(guess_remaining_iterations({1, 1, 1}, 1e-9), 0);
  EXPECT_NEAR(guess_remaining_iterations({1e9, 1e3, 1, 0.1, 0.01}, 1e-9), 7, 1e-9);
  EXPECT_EQ(guess_remaining_iterations({1, 1, 1, 2, 3}, 1e-9), 16);
  EXPECT_EQ(guess_remaining_iterations({1, 1, 1, 1, 1}, 0), 16);
}

TEST(CostModel, RestartsOnlyAFirstSolveWhoseRestRepaysRecording) {
  Workload work = cube(100, Kind::factors, true, 298);
  CostModel model;
  ASSERT_FALSE(model.choose(work).records);
  EXPECT_TRUE(model.may_restart(work));
  EXPECT_FALSE(model.decides_to_restart(work, 20, 80));
  EXPECT_FALSE(model.decides_to_restart(work, 2000, 500));
  EXPECT_TRUE(model.decides_to_restart(work, 300, 1200));
  EXPECT_TRUE(model.choose(work).records);
  EXPECT_FALSE(model.may_restart(work));
  work.iteration[Cost::observed_solvers] = 1;
  EXPECT_FALSE(CostModel().may_restart(work));
}

TEST(CostModel, OnlyWideFactorizationsGoToTheDevice) {
  EXPECT_TRUE(is_factored_faster_on_device(7e6, 1e6, 298, 3));
  EXPECT_FALSE(is_factored_faster_on_device(3e6, 1e6, 1e6, 1));
  EXPECT_FALSE(is_factored_faster_on_device(500, 100, 19, 2));
}

TEST(CostModel, StartsCudaOnlyForALongCpuSolve) {
  EXPECT_EQ(stock_solves(cube(4, Kind::diagonal, false), 20, true, 100), 100);
  EXPECT_GT(stock_solves(cube(30, Kind::diagonal, false), 100, true), 0);
  EXPECT_EQ(stock_solves(cube(100, Kind::diagonal, false), 300, true), 0);
}

TEST(CostModel, RanksThatTakeTurnsLoseOnlyToTheCpu) {
  for (const bool on_gpu : {true, false}) {
    Workload work = cube(40, Kind::diagonal, on_gpu);
    work.start_up_seconds = 0;
    work.ranks = 4;
    EXPECT_TRUE(CostModel().choose(work).records);
    work.ranks_taking_turns = 4;
    EXPECT_EQ(CostModel().choose(work).records, on_gpu);
  }
}

TEST(ReplayChoice, OneUnchangedGraphIsNeverQuestioned) {
  ReplayChoice choice;
  for (int solve = 0; solve < 5; ++solve) {
    choice.note_solve(true, 1);
    EXPECT_FALSE(choice.uses_stream());
  }
}

TEST(ReplayChoice, KeepsTheFasterAfterOneTrial) {
  for (const double stream_seconds : {0.5, 2.0}) {
    ReplayChoice choice;
    choice.note_solve(false, 100);
    EXPECT_FALSE(choice.uses_stream());
    choice.note_solve(false, 1);
    EXPECT_TRUE(choice.uses_stream());
    for (int solve = 0; solve < 3; ++solve) {
      choice.note_solve(false, stream_seconds);
      EXPECT_EQ(choice.uses_stream(), stream_seconds < 1);
    }
  }
}

}  // namespace
