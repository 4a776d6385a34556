#include "comm/team/team.hpp"

#include <exception>
#include <numeric>

#include "comm/alone.hpp"
#include "runtime/scoped.hpp"

namespace shellgraph {
namespace {

constexpr int end_of_calls = 0;

}  // namespace

Team::Team(MPI_Comm all, Roster roster, Backend backend, const DevicePtr &device, TransportOptions options)
    : roster_(std::move(roster)), backend_(backend) {
  const int rank = rank_in(all);
  for (int other = 0; other < roster_.ranks(); ++other) {
    if (other == rank) member_ = static_cast<int>(members_.size());
    if (roster_.owner_of(other) == roster_.owner_of(rank)) members_.push_back(other);
  }
  if (!is_shared()) {
    owners_ = std::make_shared<Communicator>(all, device, options);
    return;
  }
  OwnedComm owners;
  expect_all_ranks(all);
  SG_MPI(MPI_Comm_dup(all, &all_.comm));
  SG_MPI(MPI_Comm_split(all, roster_.owner_of(rank), rank, &team_.comm));
  SG_MPI(MPI_Comm_split(all, is_owner() ? 0 : rank, rank, &owners.comm));
  if (options.ranks_per_node > 0) options.ranks_per_node = roster_.owners_on_first_node();
  together([&] {
    shellgraph::together(owners.comm, [&] { owners_ = std::make_shared<Communicator>(owners.comm, device, options); });
  });
  hand_over_.emplace(all_.comm, team_.comm, device);
}

void Team::without_other_ranks(const std::function<void()> &code) {
  const Scoped without(has_other_ranks_, false);
  const Alone alone;
  code();
}

bool Team::any_rank(bool says_so) const {
  if (has_other_ranks_) return on_any_rank(all(), says_so);
  if (says_so) throw NeedsOtherRanks{};
  return false;
}

void Team::expect_all() const { any_rank(true); }

HandOver &Team::hand_over() const {
  if (!has_other_ranks_) throw NeedsOtherRanks{};
  return *hand_over_;
}

Shares Team::shares_of(std::size_t own) const {
  const auto count = static_cast<std::int64_t>(own);
  if (!is_shared()) return {{0, count}, 0};
  Shares shares{std::vector<std::int64_t>(members_.size() + 1), member_};
  expect_all();
  SG_MPI(MPI_Allgather(&count, 1, MPI_INT64_T, &shares.starts[1], 1, MPI_INT64_T, team_.comm));
  std::partial_sum(shares.starts.begin(), shares.starts.end(), shares.starts.begin());
  // Like a shortage of memory, this leaves the work to those who can do it.
  if (shares.total() > max_local_size)
    throw Error(Error::Kind::memory, "The ranks of one GPU together are past the kernels' 32-bit indices");
  return shares;
}

void Team::start_download_server() {
  if (!is_shared() || !any_rank(!download_server_)) return;
  download_server_.reset();
  together([&] { download_server_ = std::make_unique<DownloadServer>(all_.comm, team_.comm, device()); });
}

std::shared_ptr<const Team::Service> Team::add_service(Reach reach, std::function<void()> members_code) {
  for (auto known = services_.begin(); known != services_.end();)
    known = known->second.expired() ? services_.erase(known) : std::next(known);
  if (!has_other_ranks_) throw NeedsOtherRanks{};
  last_service_ = largest_on_any_rank(all(), last_service_ + 1);
  auto service = std::make_shared<const Service>(Service{last_service_, reach, std::move(members_code)});
  services_[last_service_] = service;
  return service;
}

int Team::send_call(int number) const {
  SG_MPI(MPI_Bcast(&number, 1, MPI_INT, 0, team_.comm));
  return number;
}

void Team::call(const Service &service, const std::function<void()> &code) {
  send_call(service.number);
  run(service.reach, code);
}

void Team::run(Reach reach, const std::function<void()> &code) {
  if (reach == Reach::team) return code();
  const Scoped in_step(is_between_services_, false);
  // The outer call makes each rank forget that the others know of a failure, so all announce it again after the replay.
  shellgraph::together(MPI_COMM_SELF, [&] { together(code); });
}

// The owner does not hear of a member's failure in its own team's service, so the member serves on until the end.
void Team::serve(const std::function<void()> &first_work) {
  std::exception_ptr first_failure;
  const auto attempt = [&](const auto &work) {
    try {
      work();
    } catch (...) {
      if (!first_failure) first_failure = std::current_exception();
    }
  };
  if (first_work) attempt(first_work);
  for (int number = 0; (number = send_call(end_of_calls)) != end_of_calls;) {
    attempt([&] {
      const std::shared_ptr<const Service> service(services_.at(number));
      run(service->reach, service->members_code);
    });
  }
  if (first_failure) std::rethrow_exception(first_failure);
}

void Team::lead(const std::function<void()> &owners_work, const std::function<void()> &members_work) {
  if (!is_shared()) return owners_work();
  expect_all();
  together([&] {
    const Scoped leading(is_between_services_, true);
    if (!is_owner()) return serve(members_work);
    try {
      owners_work();
    } catch (...) {
      send_call(end_of_calls);
      throw;
    }
    send_call(end_of_calls);
  });
}

}  // namespace shellgraph
