#include "tuning/cost_model.hpp"

#include <gtest/gtest.h>

namespace {

using namespace shellgraph;

enum class Kind { diagonal, factors, multigrid, on_host };

Cost preconditioner_cost(Kind kind, double rows, double levels) {
  if (kind == Kind::on_host) return Cost::host_step(rows);
  if (kind == Kind::factors)
    return Cost::triangular_solve(7 * rows, levels) + Cost::incomplete_factorization(7 * rows) +
           saving_of_factorization(7 * rows, rows, levels);
  Cost cost = Cost::vector_passes(1, rows);
  if (kind == Kind::diagonal) cost.iterations_an_edge = 0.16;
  if (kind == Kind::multigrid) cost += Cost::algebraic_coarsening(7 * rows);
  for (double size = rows; kind == Kind::multigrid && size > 50; size /= 10)
    cost +=
        Cost::sparse_product(15 * size).repeated(5) + Cost::sparse_product(4 * size) + Cost::sparse_product(4 * size);
  return cost;
}

// CG on a seven-point stencil.
Workload cube(double edge, Kind preconditioner, bool on_gpu, std::optional<double> levels = {}) {
  const double rows = edge * edge * edge;
  Workload work;
  work.iteration = Cost::sparse_product(7 * rows) + Cost::vector_passes(3, rows) + Cost::sums(3, rows) +
                   preconditioner_cost(preconditioner, rows, levels.value_or(3 * edge));
  work.stock_uses_gpu = on_gpu;
  work.global_rows = rows;
  return work;
}

// What a program changes between two solves.
enum class Change { nothing, values, objects, pattern_of_same_size, row_lengths, size };

// A whole run, with the model's own times. It keeps its accounts apart from the model's.
class Simulation {
 public:
  Simulation(const Workload &work, double iterations, Change change)
      : work_(work), iterations_(iterations), change_(change) {
    work_.most_iterations = iterations;
  }

  void solve() {
    const bool is_first = solves_++ == 0;
    work_.has_new_values = work_.has_set_up = is_first || change_ != Change::nothing;
    work_.has_new_objects = is_first || change_ >= Change::objects;
    if (change_ == Change::row_lengths) ++work_.pattern_mark;
    if (change_ == Change::size) ++work_.global_rows;
    if (change_ >= Change::pattern_of_same_size) is_cached_ = false;
    if (work_.has_new_objects) has_program_ = false;
    model_.begin_solve(work_);
    const double in_stock = stock_seconds(work_, iterations_);
    stock += in_stock;
    ours += in_stock;
    if (!model_.choose(work_, account_).records) return void(model_.note_stock_solve(work_, iterations_, account_));
    ours += (!is_cached_    ? recording_seconds(work_)
             : has_program_ ? 0
                            : reuse_seconds(work_)) -
            saved_seconds(work_, iterations_);
    model_.note_recorded_solve(work_, iterations_, !is_cached_, account_);
    records += is_cached_ ? 0 : 1;
    ++recorded_solves;
    is_cached_ = has_program_ = true;
  }

  Simulation &solve(int count) {
    for (int k = 0; k < count; ++k) solve();
    return *this;
  }

  void go_on_with(Change change) { change_ = change; }

  double stock = 0, ours = 0;
  int records = 0, recorded_solves = 0;

 private:
  Workload work_;
  double iterations_;
  Change change_;
  CostModel model_;
  Account account_;
  int solves_ = 0;
  bool is_cached_ = false, has_program_ = false;
};

// How many of 100 solves are left to PETSc.
int stock_solves(const Workload &work, double iterations, Change change) {
  return 100 - Simulation(work, iterations, change).solve(100).recorded_solves;
}

void expect_no_loss(const Workload &work, double iterations, Change change) {
  Simulation run(work, iterations, change);
  for (int solves = 1; solves <= 500; ++solves) {
    run.solve();
    // A run that ends just after rent-or-buy has bought may lose that one recording.
    const double bet = solves > 8 && solves < 500 ? recording_seconds(work) : 0;
    ASSERT_LE(run.ours, 1.1 * run.stock + 5e-3 + bet) << solves << " solves of " << iterations << " iterations";
  }
}

TEST(CostModel, NoRunLoses) {
  for (const double edge : {5, 22, 46, 100}) {
    for (const Kind kind : {Kind::diagonal, Kind::factors, Kind::multigrid, Kind::on_host}) {
      for (const Change change :
           {Change::nothing, Change::values, Change::objects, Change::pattern_of_same_size, Change::size}) {
        SCOPED_TRACE(testing::PrintToString(std::tuple(edge, static_cast<int>(kind), static_cast<int>(change))));
        for (const double iterations : {1, 3, 10, 100}) {
          for (const bool on_gpu : {true, false}) expect_no_loss(cube(edge, kind, on_gpu), iterations, change);
        }
      }
    }
  }
}

TEST(CostModel, RecordsUsualGpuSolvesEarly) {
  for (const double edge : {22, 46, 100}) {
    for (const Change change : {Change::nothing, Change::values, Change::objects}) {
      EXPECT_EQ(stock_solves(cube(edge, Kind::diagonal, true), 200, change), 0) << edge;
      if (change != Change::objects || edge < 100) {
        EXPECT_LE(stock_solves(cube(edge, Kind::multigrid, true), 15, change), 1) << edge;
      }
      EXPECT_LE(stock_solves(cube(edge, Kind::factors, true), 100, change), 1) << edge;
    }
  }
}

TEST(CostModel, ANewSolverForEachShortSolveIsRecordedOnce) {
  Simulation run(cube(22, Kind::diagonal, true), 10, Change::objects);
  EXPECT_GT(run.solve(100).recorded_solves, 95);
  EXPECT_EQ(run.records, 1);
  EXPECT_LT(run.ours, 0.7 * run.stock);
}

TEST(CostModel, ShortSolvesWithNewFactorsAreRecordedAfterAFew) {
  const int left_to_petsc = stock_solves(cube(100, Kind::factors, true), 10, Change::values);
  EXPECT_GT(left_to_petsc, 0);
  EXPECT_LT(left_to_petsc, 10);
}

TEST(CostModel, RecordingsThatKeepRecurringBecomeRareUntilTheStructureSettles) {
  for (const Change change : {Change::pattern_of_same_size, Change::size}) {
    Simulation run(cube(22, Kind::diagonal, true), 5, change);
    EXPECT_LE(run.solve(2000).records, 11);
    run.go_on_with(Change::values);
    const int before = run.recorded_solves;
    EXPECT_GT(run.solve(100).recorded_solves - before, 85);
  }
}

// The model expects each recording to be just repaid, which it is not on a faster CPU.
TEST(CostModel, ProgramsForOneSolveEachMustRepayThemselvesOnAFastCpu) {
  const Workload work = cube(24, Kind::factors, false);
  ASSERT_GT(saved_seconds(work, 10), recording_seconds(work));
  for (const Change change : {Change::row_lengths, Change::size}) {
    Simulation run(work, 10, change);
    EXPECT_EQ(run.solve(10).records, 1);
    EXPECT_LE(run.solve(1000).records, 11);
    run.go_on_with(Change::values);
    const int before = run.recorded_solves;
    EXPECT_EQ(run.solve(100).recorded_solves - before, 100);
    EXPECT_EQ(stock_solves(work, 100, change), 0);
  }
  EXPECT_EQ(stock_solves(work, 10, Change::objects), 0);
}

TEST(CostModel, LongChainsLoseToTheCpu) {
  EXPECT_EQ(stock_solves(cube(25, Kind::factors, false, 25 * 25 * 25), 100, Change::nothing), 100);
}

TEST(CostModel, ALargeDenseInverseNeedsValuesThatLast) {
  Workload work = cube(22, Kind::multigrid, true);
  work.iteration += Cost::dense_inverse(2000);
  EXPECT_EQ(stock_solves(work, 10, Change::values), 100);
  EXPECT_LT(stock_solves(work, 10, Change::nothing), 40);
}

TEST(CostModel, ASlowGpuIsLeftAloneSooner) {
  Workload work = cube(22, Kind::factors, false);
  EXPECT_LT(stock_solves(work, 100, Change::nothing), 2);
  work.gpu = {30, 12, 200};
  EXPECT_EQ(stock_solves(work, 100, Change::nothing), 100);
}

TEST(CostModel, GuessesTheRestOfASolveFromItsLaterNorms) {
  EXPECT_EQ(guess_remaining_iterations({1, 1, 1}, 1e-9), 0);
  EXPECT_NEAR(guess_remaining_iterations({1e9, 1e3, 1, 0.1, 0.01}, 1e-9), 7, 1e-9);
  EXPECT_EQ(guess_remaining_iterations({1, 1, 1, 2, 3}, 1e-9), 16);
  EXPECT_EQ(guess_remaining_iterations({1, 1, 1, 1, 1}, 0), 16);
}

TEST(CostModel, RestartsOnlyAFirstSolveWhoseRestRepaysRecording) {
  Workload work = cube(100, Kind::factors, true);
  work.digits = 1;
  CostModel model;
  model.begin_solve(work);
  ASSERT_FALSE(model.choose(work, {}).records);
  EXPECT_TRUE(CostModel::may_restart(work));
  EXPECT_FALSE(model.decides_to_restart(work, 5, 20));
  EXPECT_FALSE(model.decides_to_restart(work, 2000, 500));
  EXPECT_TRUE(model.decides_to_restart(work, 300, 1200));
  EXPECT_TRUE(model.choose(work, {}).records);
  work.iteration[Cost::observed_solvers] = 1;
  EXPECT_FALSE(CostModel::may_restart(work));
}

TEST(CostModel, OnlyWideFactorizationsGoToTheDevice) {
  EXPECT_TRUE(is_factored_faster_on_device(7e6, 1e6, 298, 3));
  EXPECT_FALSE(is_factored_faster_on_device(3e6, 1e6, 1e6, 1));
  EXPECT_FALSE(is_factored_faster_on_device(500, 100, 19, 2));
}

TEST(CostModel, WaitsForCudaOnlyInASolveThatRepaysIt) {
  for (const double edge : {30, 100}) {
    Workload work = cube(edge, Kind::diagonal, false);
    work.start_up_seconds = CudaStart::seconds;
    CostModel model;
    model.begin_solve(work);
    EXPECT_EQ(model.choose(work, {100, 0}).records, edge == 100);
  }
}

TEST(CudaStart, BeginsBesideALongSolveOrAfterSeveralThatLose) {
  EXPECT_TRUE(CudaStart().is_worth_beginning(0.3, 0.1));
  EXPECT_FALSE(CudaStart().is_worth_beginning(0.3, -0.1));
  CudaStart start;
  int solves = 0;
  for (; solves < 100 && !start.is_worth_beginning(3e-3, 2e-3); ++solves) start.note_stock_solve(3e-3, 2e-3);
  EXPECT_NEAR(solves, 15, 1);
  EXPECT_EQ(start.seconds_left(), CudaStart::seconds);
  start.begin();
  start.note_stock_solve(0.1, 0.05);
  EXPECT_NEAR(start.seconds_left(), CudaStart::seconds - 0.1, 1e-12);
}

TEST(CostModel, RanksThatTakeTurnsLoseOnlyToTheCpu) {
  for (const bool on_gpu : {true, false}) {
    Workload work = cube(40, Kind::diagonal, on_gpu);
    work.ranks = 4;
    EXPECT_EQ(stock_solves(work, 100, Change::nothing), 0);
    work.ranks_taking_turns = 4;
    EXPECT_EQ(stock_solves(work, 100, Change::nothing), on_gpu ? 0 : 100);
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
