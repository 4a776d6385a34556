#include "comm/team/team.hpp"

#include <numeric>

#include "unit.hpp"

using namespace shellgraph;

namespace {

std::vector<int> owners_in(const Roster &roster) {
  std::vector<int> owners(roster.ranks());
  for (int rank = 0; rank < roster.ranks(); ++rank) owners[rank] = roster.owner_of(rank);
  return owners;
}

TEST(Roster, DealsANodesRanksToItsGpusInBalancedTeams) {
  const Roster roster(std::vector<Seat>(7, {0, 3, 0}), 0);
  EXPECT_EQ(owners_in(roster), (std::vector{0, 0, 0, 3, 3, 5, 5}));
  EXPECT_EQ((std::vector{roster.gpu_of(2), roster.gpu_of(3), roster.gpu_of(6)}), (std::vector{0, 1, 2}));
  EXPECT_EQ(roster.owner_count(), 3);
}

TEST(Roster, HasNoTeamsWithAGpuForEachRank) {
  EXPECT_FALSE(Roster(std::vector<Seat>(4, {0, 4, 0}), 0).has_teams());
  EXPECT_FALSE(Roster(std::vector<Seat>(4, {0, 1, 0}), 1).has_teams());
  EXPECT_FALSE(Roster({{0, 1, 10}, {0, 1, 11}}, 0).has_teams());
}

TEST(Roster, FollowsNodesAndVisibleGpus) {
  const Seat first{0, 1, 0}, second{1, 1, 0}, other_gpu{0, 1, 7};
  const Roster roster({first, second, first, second, other_gpu, second, other_gpu}, 0);
  EXPECT_EQ(owners_in(roster), (std::vector{0, 1, 0, 1, 4, 1, 4}));
  EXPECT_EQ(roster.owners_on_first_node(), 2);
}

TEST(Roster, KeepsTeamsWithinTheGivenSize) {
  EXPECT_EQ(owners_in(Roster(std::vector<Seat>(7, {0, 1, 0}), 3)), (std::vector{0, 0, 0, 3, 3, 5, 5}));
}

Team new_team(int size) {
  const DevicePtr device = new_communicator({}, MPI_COMM_SELF)->device();
  Roster roster = Roster::of(MPI_COMM_WORLD, size, 0);
  const bool is_owner = roster.owner_of(rank_in(MPI_COMM_WORLD)) == rank_in(MPI_COMM_WORLD);
  return {MPI_COMM_WORLD,
          std::move(roster),
          device->backend(),
          is_owner ? device : std::make_shared<Device>(Backend::host),
          {}};
}

TEST(Team, ARankThatWorksAloneCannotStartAnAgreement) {
  Team team = new_team(2);
  bool was_stopped = false;
  const auto agree_alone = [] {
    EXPECT_TRUE(on_any_rank(MPI_COMM_SELF, true));
    together(MPI_COMM_WORLD, [] { expect_all_ranks(MPI_COMM_WORLD); });
  };
  try {
    if (rank_in(MPI_COMM_WORLD) == 0) team.without_other_ranks(agree_alone);
  } catch (const Error &) {
    was_stopped = true;
  }
  EXPECT_EQ(on_any_rank(MPI_COMM_WORLD, was_stopped), team.roster().ranks() > 1);
}

// The largest takes more rounds than the segment has halves.
TEST(Team, HandsArraysOfAnySizeOverAndBack) {
  for (const int team_size : {2, 3}) {
    const Team team = new_team(team_size);
    const int rank = rank_in(MPI_COMM_WORLD);
    for (const int size : {0, 1, 1000, 200'001, 1'000'003}) {
      const Shares shares = team.shares_of(rank == 1 ? size / 7 : size * (1 + rank));
      std::vector<Index> own(shares.own()), back(shares.own()), expected(shares.held());
      std::iota(own.begin(), own.end(), static_cast<Index>(shares.first()));
      std::iota(expected.begin(), expected.end(), 0);
      const Buffer<Index> all = team.stacked(own.data(), own.size());
      EXPECT_TRUE(all.download() == expected);
      team.download(shares, back.data(), all.data());
      EXPECT_TRUE(back == own);
    }
  }
}

TEST(Team, LetsOneMemberDownloadAlone) {
  Team team = new_team(3);
  const Shares shares = team.shares_of(300'000);
  std::vector<Index> own(shares.own()), back(shares.own());
  std::iota(own.begin(), own.end(), static_cast<Index>(shares.first()));
  const Buffer<Index> all = team.stacked(own.data(), own.size());
  const bool looks = rank_in(MPI_COMM_WORLD) == ranks_of(MPI_COMM_WORLD) - 1;
  team.start_download_server();
  const auto monitor = team.service(Team::Reach::all_ranks, std::function([&](const Index *array) {
                                      team.device()->wait();
                                      team.tell(&array);
                                      if (looks) team.download_alone(shares, back.data(), array);
                                    }));
  team.lead([&] { monitor(all.data()); });
  EXPECT_EQ(back == own, looks);
}

TEST(Team, MakesAnyRanksFailureOneOnAll) {
  for (const int team_size : {2, 3}) {
    Team team = new_team(team_size);
    if (!team.is_shared()) GTEST_SKIP() << "It takes several ranks.";
    for (const auto reach : {Team::Reach::all_ranks, Team::Reach::team}) {
      for (int failing = -1; failing < ranks_of(MPI_COMM_WORLD); ++failing) {
        int calls = 0;
        const auto step = team.service(reach, std::function([&] {
                                         ++calls;
                                         if (rank_in(MPI_COMM_WORLD) == failing) throw Error(Error::Kind::state, "");
                                       }));
        failing < 0 ? team.lead(step) : [&] { EXPECT_THROW(team.lead(step), Error); }();
        EXPECT_EQ(calls, 1);
      }
    }
  }
}

}  // namespace
