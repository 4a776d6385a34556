#include <unistd.h>

#include <cstdio>
#include <random>
#include <thread>

#include "unit.hpp"

using namespace shellgraph;

namespace {

struct Tally {
  int round, wrong;
};

// Values flow one way along the ranks, and nothing else holds a sender back, so it would overrun a slow receiver.
Tally *record_rounds(Recorder &record, const Halo *halo, bool sums, const std::function<void()> &delay) {
  const int rank = record.ranks().rank(), ranks = record.ranks().size();
  auto *tally = record.allocate<Tally>(1, Memory::mapped);
  auto *x = record.allocate<Scalar>(2);
  const Scalar *ghosts = halo->ghosts();
  const Condition more = record.new_condition();
  record.loop(more, [&] {
    once(record, [=] SG_HD() { x[1] = Real(++tally->round * 10 + rank); });
    record.host(delay);
    halo->exchange(record, x, [] {});
    if (sums) {
      reduce<1>(
          record, 1, [=] SG_HD(Index, Scalar * sum) { sum[0] += Real(tally->round); },
          [=] SG_HD(const Scalar *sum) { tally->wrong += real_part(sum[0]) == Real(tally->round * ranks) ? 0 : 1; });
    }
    once(record, [=] SG_HD() {
      tally->wrong += rank == 0 || real_part(ghosts[0]) == Real(tally->round * 10 + rank - 1) ? 0 : 1;
      more.set(tally->round < 200);
    });
  });
  return tally;
}

std::unique_ptr<Halo> from_previous_rank(const CommunicatorPtr &ranks) {
  return ranks->create_halo(2, std::vector<std::int64_t>(ranks->rank() > 0 ? 1 : 0, 2 * ranks->rank() - 1));
}

TEST(Transport, DelayedRanksGetEveryValueInTurn) {
  for (const TransportKind transport : {TransportKind::mpi, TransportKind::peer}) {
    const auto ranks = new_communicator({transport});
    if (ranks->size() == 1) GTEST_SKIP();
    for (const bool sums : {false, true, false}) {  // The later halos reuse the first one's mailbox.
      std::minstd_rand random(ranks->rank() + 1);
      const auto halo = from_previous_rank(ranks);
      const auto record = std::make_shared<Recorder>(ranks);
      const Tally *tally = record_rounds(*record, halo.get(), sums, [&] {
        if (random() % 8 == 0) std::this_thread::sleep_for(std::chrono::microseconds(500 * ranks->rank()));
      });
      Executor executor(record);
      replay(executor, *ranks->device());
      EXPECT_EQ(tally->round, 200);
      EXPECT_EQ(tally->wrong, 0);
    }
  }
}

TEST(Transport, ARankThatStopsEndsTheOthersWaits) {
  const auto ranks = new_communicator({TransportKind::peer, 0.2});
  if (ranks->size() == 1) GTEST_SKIP();
  const auto halo = from_previous_rank(ranks);
  const auto record = std::make_shared<Recorder>(ranks);
  record_rounds(*record, halo.get(), true, [] {});
  Executor executor(record);
  if (ranks->rank() > 0) {
    replay(executor, *ranks->device());
    EXPECT_THROW(ranks->check_no_timeout(), Error);
  }
  MPI_Barrier(ranks->comm());
}

// The first rank is stopped before it starts its program, and the others while they wait for it.
TEST(Transport, TimeForWhichTheWholeJobIsSuspendedDoesNotCount) {
  const std::string process = std::to_string(getpid());
  const std::string suspend_and_resume = "sleep 0.1; kill -STOP " + process + "; sleep 2; kill -CONT " + process;
  for (const TransportKind transport : {TransportKind::mpi, TransportKind::peer}) {
    const auto ranks = new_communicator({transport, 1.5});
    if (ranks->size() == 1) GTEST_SKIP();
    const auto halo = from_previous_rank(ranks);
    const auto record = std::make_shared<Recorder>(ranks);
    const Tally *tally = record_rounds(*record, halo.get(), true, [] {});
    Executor executor(record);
    executor.prepare();
    MPI_Barrier(ranks->comm());
    std::FILE *scheduler = popen(suspend_and_resume.c_str(), "r");
    if (ranks->rank() == 0) std::this_thread::sleep_for(std::chrono::milliseconds(500));
    replay(executor, *ranks->device());
    pclose(scheduler);
    EXPECT_NO_THROW(ranks->check_no_timeout());
    EXPECT_EQ(tally->wrong, 0);
  }
}

TEST(Transport, SeparateNodesGetMpi) {
  const auto ranks = new_communicator({TransportKind::automatic, 30, 1});
  if (ranks->size() == 1) GTEST_SKIP();
  EXPECT_STREQ(ranks->transport().name(), "mpi");
  EXPECT_THROW(new_communicator({TransportKind::peer, 30, 1}), Error);
}

}  // namespace
