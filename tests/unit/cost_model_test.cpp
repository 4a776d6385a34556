#include <gtest/gtest.h>

#include "tuning/ledger.hpp"
#include "tuning/replay_choice.hpp"

namespace {

using namespace shellgraph;

const Machine one_core, workstation{{}, 16, 1, 1};

// A seven-point stencil.
Problem cube(double edge, bool on_gpu = false) { return {edge * edge * edge, 7 * edge * edge * edge, on_gpu}; }

// A program's solves, and their modelled times.
struct Simulation {
  // Gives whether it was recorded.
  bool solve(const Problem &problem, double iterations, bool has_new_objects, bool is_cached = false) {
    Iteration iteration = Iteration::typical_of(problem);
    iteration.sweep_seconds = sweep_seconds;
    const double in_petsc = iterations * stock_seconds(machine, problem, iteration);
    stock += in_petsc;
    bool records = ledger.choose(machine, problem, has_new_objects).records;
    if (records && ledger.needs_program()) {
      ours += price_of_program(machine, problem, is_cached);
      records = ledger.note_program(iteration, is_cached).records;
    }
    records ? ledger.note_recorded_solve(iterations, iterations * iteration.entries)
            : ledger.note_stock_solve(iterations);
    ours += records ? overhead_seconds(machine, problem) + iterations * recorded_seconds(machine, problem, iteration)
                    : in_petsc;
    return records;
  }

  Machine machine;
  double sweep_seconds = 0;
  Ledger ledger{};
  double stock = 0, ours = 0;
};

TEST(CostModel, TheFloorRisesWithTheCoresUntilTheyShareTheBandwidth) {
  EXPECT_FALSE(is_above_floor(one_core, cube(10)));
  EXPECT_TRUE(is_above_floor(one_core, cube(10, true)));
  EXPECT_TRUE(is_above_floor(one_core, cube(20)));
  EXPECT_FALSE(is_above_floor(workstation, cube(20)));
  EXPECT_TRUE(is_above_floor({{}, 256, 1, 1}, cube(30)));
  EXPECT_FALSE(is_above_floor({{}, 256, 16, 16}, cube(30)));
}

TEST(Ledger, RecordsALargeProblemFromItsFirstSolveOn) {
  for (const Machine &machine : {one_core, workstation}) {
    Simulation run{machine};
    for (int solve = 0; solve < 20; ++solve) EXPECT_TRUE(run.solve(cube(60), solve % 2 == 0 ? 40 : 1, solve == 0));
    EXPECT_LT(run.ours, run.stock / 3);
  }
}

TEST(Ledger, RanksThatTakeTurnsRecordOnlyWhatStockWouldRunOnTheGpu) {
  const Machine machine{{}, 4, 1, 4, true};
  for (const bool on_gpu : {true, false}) EXPECT_EQ(Simulation{machine}.solve(cube(100, on_gpu), 100, true), on_gpu);
}

TEST(Ledger, AProgramWithALongChainIsNeverReplayed) {
  Simulation run{one_core, 0.16};
  for (int solve = 0; solve < 20; ++solve) EXPECT_FALSE(run.solve({1e6, 3e6}, 2, true));
  EXPECT_LE(run.ours - run.stock, 1.01 * price_of_program(one_core, {1e6, 3e6}, false));
}

TEST(Ledger, FollowsTheLengthOfTheSolves) {
  Simulation run{one_core};
  for (int solve = 0; solve < 20; ++solve) run.solve(cube(13), 1, solve == 0);
  EXPECT_FALSE(run.solve(cube(13), 100, false));
  EXPECT_TRUE(run.solve(cube(13), 100, false));
}

TEST(Ledger, AfterUnpaidProgramsALastingOneIsBoughtOnceItsRentHasPaid) {
  Simulation run{one_core};
  while (run.solve(cube(15), 5, true)) ASSERT_LT(run.ledger.debt(), 1);
  int rented = 0;
  while (!run.solve(cube(15), 5, false)) ASSERT_LT(++rented, 100);
  EXPECT_GT(rented, 10);
  for (int solve = 0; solve < 100; ++solve) EXPECT_TRUE(run.solve(cube(15), 5, false));
  EXPECT_EQ(run.ledger.debt(), 0);
}

TEST(Ledger, NoRunLosesMoreThanIsPromised) {
  constexpr double left_after_cuda_has_started = 0.3 - Rates().cuda_start;
  for (const Machine &machine : {one_core, workstation}) {
    for (const double edge : {13, 30, 100}) {
      for (const double iterations : {1, 3, 10}) {
        for (const int lifetime : {1, 2, 5, 20, 100}) {
          Simulation run{machine};
          for (int solve = 0; solve < 3000; ++solve) {
            run.solve(cube(edge), iterations, solve % lifetime == 0);
            ASSERT_LE(run.ours - run.stock, std::max(left_after_cuda_has_started, 0.03 * run.stock))
                << edge << " " << iterations << " " << lifetime;
          }
        }
      }
    }
  }
}

TEST(CostModel, OnlyWideFactorizationsGoToTheDevice) {
  EXPECT_TRUE(is_factored_faster_on_device(7e6, 1e6, 298, 3));
  EXPECT_FALSE(is_factored_faster_on_device(3e6, 1e6, 1e6, 1));
  EXPECT_FALSE(is_factored_faster_on_device(500, 100, 19, 2));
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
