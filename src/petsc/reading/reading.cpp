#include "petsc/reading/reading.hpp"

#include <tuple>

#include "petsc/base/process_state.hpp"
#include "petsc/base/report.hpp"
#include "petsc/streams/device_vectors.hpp"
#include "petsc/streams/devices.hpp"

namespace shellgraph {
namespace {

struct ReadingCount {
  std::uint64_t so_far = 0;
};

struct KeptOnObject {
  static constexpr const char *key = "shellgraph kept";

  // By type, variant and nesting.
  std::map<std::tuple<const char *, int, int>, std::shared_ptr<void>> places;
  StreamView last_async_stream = nullptr;
};

template <class T>
void truncate(std::vector<T> &values, std::size_t size) {
  values.erase(values.begin() + size, values.end());
}

}  // namespace

Reading::Reading(TeamPtr team, const Context &context)
    : context_(context), number_(++process_state<ReadingCount>().so_far), team_(std::move(team)) {
  if (callers_capture()) recording_cache().note_capture();
  // The application's streams hold the running solves. Being a blocking one, ours still follows the legacy stream.
  (device()->works_beside_replays() ? follow_petsc : follow_application)(device()->stream());
}

Reading::Reading(MPI_Comm comm, const Context &context)
    : Reading(team_for(comm, resolved_backend(comm, context.options), context.options), context) {}

void Reading::on_all_ranks(MPI_Comm comm, const Context &context, const std::function<void(Reading &)> &read) {
  const Backend backend = resolved_backend(comm, context.options);
  if (ranks_of(comm) > 1) {
    bool is_up_to_date = false;
    try {
      if (const TeamPtr team = existing_team(comm, backend, context.options)) {
        Reading check(team, context);
        team->without_other_ranks([&] { read(check); });
        is_up_to_date = true;
      }
    } catch (...) {  // Whatever it was, the update pass will meet it again, with all ranks present.
    }
    if (!on_any_rank(comm, !is_up_to_date)) return;
  }
  const TeamPtr team = team_for(comm, backend, context.options);
  Cause refusal;
  bool needs_own_devices = false;
  team->together([&] {
    Reading update(team, context);
    refusal = update.refusal_of([&] { read(update); });
    needs_own_devices = update.needs_own_devices_;
  });
  recording_cache().trim();  // Only now has the old program let go of the operators that were replaced.
  if (needs_own_devices) throw NeedsOwnDevices{};
  if (!refusal.empty()) throw NotRecordable{refusal};
}

void Reading::require_own_devices() {
  if (!team_->is_shared()) return;
  needs_own_devices_ = true;
  throw NotRecordable{"it needs a device on each rank"};
}

void Reading::refuse_in_teams(const std::string &cause) {
  if (!options().is_automatic) require_own_devices();
  throw NotRecordable{cause};
}

const std::string &Reading::agree_on(Agreement &agreement, const std::string &own) {
  if (any_rank(agreement.own != own)) {
    agreement.own.reset();
    agreement.shared = first_text(comm(), own);
    agreement.own = own;
  }
  return agreement.shared;
}

// Only the outermost transport is watched for timeouts, so no kernel may wait for a group's ranks.
static TeamPtr team_of_part(MPI_Comm part, const Team &whole, const Options &given) {
  Options options = given.without_teams();
  // In shared teams, such parts are only set up.
  const Backend backend = whole.is_shared() ? Backend::host : whole.backend();
  if (ranks_of(part) == 1) return team_for(lasting_self(), backend, options);
  options.transport.transport = TransportKind::mpi_steps;
  if (whole.has_other_ranks()) return team_for(part, backend, options);
  TeamPtr team = existing_team(part, backend, options);
  if (!team) throw NeedsOtherRanks{};
  return team;
}

CommunicatorPtr Reading::on_own_rank(MPI_Comm self, OwnRankFindings &findings, const std::function<void()> &read) {
  TeamPtr alone = team_;
  const std::size_t earlier_host_steps = host_steps_.size();
  const std::size_t earlier_callbacks = replayed_.size();
  const int earlier_inexact_nodes = inexact_nodes_;
  Cause refusal;
  together([&] {
    const bool has_other_ranks = team_->has_other_ranks();
    if (team_->roster().ranks() > 1) alone = team_of_part(self, *team_, options());
    const Scoped local(team_, alone);
    const auto read_part = [&] { refusal = refusal_of(read); };
    has_other_ranks ? read_part() : alone->without_other_ranks(read_part);
  });
  // Callbacks are checked against each other by all ranks together, and these differ from rank to rank.
  if (alone != team_) truncate(replayed_, earlier_callbacks);
  // This decides whether the nodes above are verified, which is collective.
  const char *is_inexact = inexact_nodes_ > earlier_inexact_nodes ? "inexact" : "";
  if (!agree_on(findings.inexact, is_inexact).empty()) note_inexact();
  has_own_multigrid_ = !agree_on(findings.own_multigrid, has_own_multigrid_ ? "yes" : "").empty();
  if (any_rank(!refusal.empty())) {
    const std::string first = first_text(comm(), refusal.message());
    throw NotRecordable{first == refusal.message() ? refusal : Cause(first)};
  }
  const bool has_host_step = host_steps_.size() > earlier_host_steps;
  const std::string &cause = agree_on(findings.host_step, has_host_step ? host_steps_.back().message() : "");
  const int agreed_inexact_nodes = inexact_nodes_;  // Another rank's host step may have a bypass.
  if (!has_host_step && !cause.empty()) note_host_step(cause);
  forget_inexact_nodes_since(agreed_inexact_nodes);
  return alone->owners();
}

void Reading::take_turn_with(PetscObject owner) const {
  StreamView stream = context_.async_stream;
  if (!stream) return;
  StreamView last = std::exchange(attached<KeptOnObject>(owner).last_async_stream, stream);
  if (last && last != stream) device()->follow_replays();
}

std::shared_ptr<void> &Reading::place_on(PetscObject owner, std::type_index type, int variant) const {
  return attached<KeptOnObject>(owner).places[{type.name(), variant, context_.nesting}];
}

bool Reading::is_first_look_at(const void *subject) {
  if (std::find(seen_.begin(), seen_.end(), subject) != seen_.end()) return false;
  seen_.push_back(subject);
  return true;
}

Cause Reading::refusal_of(const std::function<void()> &read) {
  const std::size_t host_steps = host_steps_.size(), replayed = replayed_.size(), solvers = inner_solvers_.size();
  const std::size_t nodes = outline ? outline->size() : 0;
  try {
    read();
    return "";
  } catch (const NotRecordable &refusal) {
    truncate(host_steps_, host_steps);
    truncate(replayed_, replayed);
    truncate(inner_solvers_, solvers);
    if (outline) outline->truncate(nodes);
    return refusal.cause;
  }
}

void Reading::read_whole_tree(const std::function<void()> &read) {
  const std::size_t earlier_host_steps = host_steps_.size(), earlier_nodes = outline ? outline->size() : 0;
  read();
  if (needs_own_devices_) require_own_devices();
  while (any_rank(need_check_together(replayed_)) && refuse_if_interfering(replayed_)) {
    truncate(host_steps_, earlier_host_steps);
    replayed_.clear();
    inner_solvers_.clear();
    if (outline) outline->truncate(earlier_nodes);
    read();
  }
  for (const Cause &step : host_steps_) {
    const std::string cause = step.message();
    if (callers_capture()) throw Error(Error::Kind::state, "The caller's graph cannot hold a host step: " + cause);
    note_fallback(options(), "host step", cause);
  }
}

void Reading::note_host_step(const Cause &cause, PetscObject subject) {
  if (outline && subject) outline->add(subject, cause);
  host_steps_.push_back(cause);
  note_callback();
  note_inexact();  // It need not be linear, and must not be called just for a comparison.
}

void Reading::note_callback() {
  has_callbacks_ = true;
  device()->follow_replays();  // Callbacks may share state in ways that cannot be seen.
}

void Reading::note_replayed(const std::shared_ptr<ReplayedCallback> &callback) {
  if (std::find(replayed_.begin(), replayed_.end(), callback) == replayed_.end()) replayed_.push_back(callback);
}

void Reading::note_own_multigrid(PC pc) {
  has_own_multigrid_ = true;
  const auto is_known = [&](const WatchedMultigrid &known) { return known.pc == pc; };
  if (std::none_of(own_multigrids_.begin(), own_multigrids_.end(), is_known))
    own_multigrids_.push_back({Owned<PC>::share(pc), iterating_solver});
}

void Reading::note_inner_solver(InnerSolver solver) {
  // There may be thousands without a state, and giving one of them its result twice does no harm.
  if (!solver.state) return inner_solvers_.push_back(std::move(solver));
  for (InnerSolver &known : inner_solvers_) {
    if (known.ksp != solver.ksp || known.state != solver.state) continue;
    if (!known.parent) known.parent = std::move(solver.parent);
    return;
  }
  inner_solvers_.push_back(std::move(solver));
}

}  // namespace shellgraph
