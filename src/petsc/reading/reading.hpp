// One walk over a tree of PETSc objects, which turns each into an operator.
//
// The tree is read before every solve. An object whose structure is unchanged gives the same operator as before, with
// its values brought up to date. So a program stays valid exactly as long as its operators are the same ones.
//
// Most of the time nothing has changed, and the ranks should not have to talk about that at every node. So the same
// readers make up to two passes. The check pass is local, and is abandoned at the first thing that would need the other
// ranks. One reduction then tells whether any rank abandoned it, and only then do all ranks make the update pass.
// A reader must therefore ask `any_rank` before it does anything collective.
//
// All ranks agree, but only the owners of teams build operators with rows (comm/team/team.hpp). So an operator's size
// comes from `size_of`, and arrays reach the device through the team.
#pragma once

#include <petscksp.h>

#include <functional>
#include <string>
#include <typeindex>
#include <vector>

#include "operators/operator.hpp"
#include "petsc/base/options.hpp"
#include "petsc/base/outline.hpp"
#include "petsc/reading/own_multigrid.hpp"
#include "petsc/reading/shared_state.hpp"
#include "petsc/streams/recording_cache.hpp"
#include "petsc/streams/stacking.hpp"
#include "petsc/streams/teams.hpp"
#include "runtime/hash.hpp"
#include "runtime/scoped.hpp"
#include "solvers/krylov_solve.hpp"

namespace shellgraph {

// An inner solver, which is given its results after the outermost solve.
struct InnerSolver {
  Owned<KSP> ksp;                      // Null for a block that only other ranks have.
  Owned<PC> parent;                    // The preconditioner that checks it for failure, if any.
  std::shared_ptr<KrylovState> state;  // Null if it always takes `fixed_iterations`.
  PetscInt fixed_iterations;
  double flops_an_iteration;
};

class GraphUpdates;
class Listener;

// A text on which the ranks have agreed. See Reading::agree_on().
struct Agreement {
  std::optional<std::string> own;
  std::string shared;
};

// What the ranks have found in the parts of a tree that each reads alone. See Reading::on_own_rank().
struct OwnRankFindings {
  Agreement host_step;  // The cause of some rank's host step, if any.
  Agreement inexact, own_multigrid;
};

// The ranks cannot read the tree in shared teams, and all throw this together.
struct NeedsOwnDevices {};

class Reading {
 public:
  // What is the same for all nodes.
  struct Context {
    Options options;
    StreamView callers_capture = nullptr;  // If the application is capturing, nothing can be run or fall back.
    int nesting = 0;  // How many recorded solves wait for this one to end. It must leave their operators alone.
    StreamView async_stream = nullptr;  // Of a solve that will not be waited for.
  };

  // Collective. Makes one or both passes, each of which calls `read`. A failure on one rank is a failure on all.
  static void on_all_ranks(MPI_Comm comm, const Context &context, const std::function<void(Reading &)> &read);
  // Collective. An update pass on its own.
  Reading(MPI_Comm comm, const Context &context);

  const Options &options() const { return context_.options; }
  StreamView callers_capture() const { return context_.callers_capture; }
  StreamView async_stream() const { return context_.async_stream; }
  const TeamPtr &team() const { return team_; }
  // The ranks among which operators exchange: the owners.
  const CommunicatorPtr &ranks() const { return team_->owners(); }
  const DevicePtr &device() const { return team_->device(); }
  // All ranks.
  MPI_Comm comm() const { return team_->all(); }
  // How many of the layout's rows this rank's operators have.
  Index size_of(PetscLayout layout) const { return held_size(*team_, layout); }

  // Whether the condition holds on any rank. In the check pass a true condition abandons the pass. So a true result
  // means that this is the update pass, and that the caller may make collective calls.
  bool any_rank(bool says_so) const { return team_->any_rank(says_so); }
  // Throws NotRecordable on all ranks if the condition holds on any.
  template <class Handle>
  void refuse_if(bool condition, Handle subject, const char *cause) {
    if (any_rank(condition)) throw NotRecordable{subject, cause};
  }
  // Gives the text of the first rank that has one. The ranks talk only when somebody's text has changed.
  const std::string &agree_on(Agreement &agreement, const std::string &own);
  // For local work that may fail.
  template <class Code>
  void together(const Code &code) {
    team_->together(code);
  }
  // For a node that can be recorded only if each rank has a device. The whole tree is then read without teams.
  void require_own_devices();
  // The same, but `auto` rather keeps the teams, and makes the node a host step.
  [[noreturn]] void refuse_in_teams(const std::string &cause);
  // Reads objects that live on this rank alone, and may differ between the ranks. Gives the communicator for them.
  // The caller keeps `findings` from one reading to the next. `self` may also be a group of some of the ranks.
  CommunicatorPtr on_own_rank(MPI_Comm self, OwnRankFindings &findings, const std::function<void()> &read);

  // State of a reader's that lives as long as a PETSc object. It must not hold a reference to that object.
  template <class T, class Handle>
  T &kept(Handle owner, int variant = 0) {
    take_turn_with(object(owner));
    return kept_for_all_streams<T>(owner, variant);
  }
  // The same for state that replays only read, so that solves on several streams may use it at the same time.
  template <class T, class Handle>
  T &kept_for_all_streams(Handle owner, int variant = 0) {
    std::shared_ptr<void> &place = place_on(object(owner), typeid(T), variant);
    if (!place) place = std::make_shared<T>();
    return *static_cast<T *>(place.get());
  }
  // False from the second time on, since a matrix or a callback may be used in several places.
  bool is_first_look_at(const void *subject);

  // If `read` throws NotRecordable, forgets what it has found and gives the cause.
  Cause refusal_of(const std::function<void()> &read);
  // Calls `read`, and calls it again if its callbacks turn out to disturb each other. Then reports the host steps,
  // which under -shellgraph_strict or in the caller's capture is an error.
  void read_whole_tree(const std::function<void()> &read);

  // `subject` is the object that PETSc applies, if there is one.
  void note_host_step(const Cause &cause, PetscObject subject = nullptr);
  void note_replayed(const std::shared_ptr<ReplayedCallback> &callback);
  // For a node that calls the application's code. It holds PETSc objects, so nothing around it can be reused.
  void note_callback();
  void note_inner_solver(InnerSolver solver);
  void note_own_multigrid(PC pc);
  // For a node whose result may differ from PETSc's by more than rounding, such as an iteration to a tolerance.
  void note_inexact() { ++inexact_nodes_; }
  void forget_inexact_nodes_since(int count) { inexact_nodes_ = count; }

  const std::vector<Cause> &host_steps() const { return host_steps_; }
  const ReplayedCallbacks &replayed() const { return replayed_; }
  std::vector<InnerSolver> take_inner_solvers() { return std::move(inner_solvers_); }
  // The first holds on all ranks or on none, although each rank may have its own.
  bool has_own_multigrid() const { return has_own_multigrid_; }
  std::vector<WatchedMultigrid> take_own_multigrids() { return std::move(own_multigrids_); }
  int inexact_nodes() const { return inexact_nodes_; }

  // Differs from that of all other readings.
  std::uint64_t number() const { return number_; }
  int nesting() const { return context_.nesting; }
  // Whether an object that is needed now may come from the cache, and go there later.
  bool may_reuse() const { return !has_callbacks_ && !is_making && !callers_capture(); }
  // Set while a Memo makes its object. That keeps the operators that it reads, even once their owners have gone.
  bool is_making = false;

  // These describe the solvers around the node that is being read.
  int krylov_depth = 0;
  KSP iterating_solver = nullptr;  // See WatchedMultigrid.
  bool has_null_space = false;
  // Set if some callback cannot be in a loop of the caller's graph, so that it is called for each application.
  bool repeats_callback = false;
  // The solvers whose reports the host passes on, by their numbers. Null if the tree is not that of a solve.
  std::vector<Listener> *listeners = nullptr;
  Outline *outline = nullptr;       // Likewise.
  GraphUpdates *updates = nullptr;  // Null unless the solve goes into the caller's graph.

 private:
  Reading(TeamPtr team, const Context &context);
  void take_turn_with(PetscObject owner) const;
  std::shared_ptr<void> &place_on(PetscObject owner, std::type_index type, int variant) const;

  Context context_;

  std::uint64_t number_;
  bool has_callbacks_ = false;
  bool needs_own_devices_ = false;
  TeamPtr team_;
  std::vector<const void *> seen_;
  std::vector<Cause> host_steps_;
  ReplayedCallbacks replayed_;
  std::vector<InnerSolver> inner_solvers_;
  std::vector<WatchedMultigrid> own_multigrids_;
  bool has_own_multigrid_ = false;
  int inexact_nodes_ = 0;
};

// Keeps an object, usually an operator, for as long as a hash of its structure stays the same.
template <class Kept>
struct Memo {
  // All ranks make a new one if any must, and if one of them fails to, none keeps its own.
  template <class Make>
  const std::shared_ptr<Kept> &get(Reading &reading, const Hash &structure, const Make &make) {
    is_new = reading.any_rank(!fits(reading, structure));
    if (is_new) make_anew(reading, structure, make);
    return kept;
  }

  CommunicatorPtr ranks;
  Hash key;
  std::shared_ptr<Kept> kept;
  bool is_new = false;

 protected:
  bool fits(const Reading &reading, const Hash &structure) const {
    return kept && ranks == reading.ranks() && key.value() == structure.value();
  }

  template <class Make>
  void make_anew(Reading &reading, const Hash &structure, const Make &make) {
    kept.reset();
    std::shared_ptr<Kept> made;
    const Scoped making(reading.is_making, true);
    reading.together([&] { made = make(); });
    keep(reading, structure, std::move(made));
  }

  void keep(const Reading &reading, const Hash &structure, std::shared_ptr<Kept> object) {
    ranks = reading.ranks();
    key = structure;
    kept = std::move(object);
  }
};

// A Memo that leaves its object in the cache when it drops it, and looks there before it makes one.
//
// So the object may come from another owner, with that owner's values. The key must therefore fix all that `make`
// builds, the object must hold no PETSc object, and the reader must load all values whenever `is_new` is set.
template <class Kept>
class ReusableMemo : public Memo<Kept> {
 public:
  ReusableMemo() = default;
  ReusableMemo(const ReusableMemo &) = delete;
  ReusableMemo &operator=(const ReusableMemo &) = delete;
  ~ReusableMemo() {
    give_to_cache();
    recording_cache().trim();
  }

  template <class Make>
  const std::shared_ptr<Kept> &get(Reading &reading, const Hash &structure, const Make &make) {
    was_made = false;
    this->is_new = reading.any_rank(!this->fits(reading, structure));
    if (this->is_new) replace(reading, structure, make);
    if (entry_) entry_->last_reading = reading.number();
    return this->kept;
  }

  // For an object that allocates more after it has been made.
  void note_growth(std::size_t bytes) {
    if (entry_) entry_->bytes += bytes;
  }

  bool was_made = false;  // The object is new, and has not come from the cache.

 private:
  template <class Make>
  void replace(Reading &reading, const Hash &structure, const Make &make) {
    give_to_cache();
    // Each lambda has a type of its own, so only objects from the same place in the code can match.
    const std::uint64_t wanted = Hash(structure).add(&typeid(Make)).add(reading.nesting()).value();
    auto entry = recording_cache().take(*reading.team(), wanted, reading.number(), reading.may_reuse());
    if (entry) {
      reading.device()->follow_replays();
      this->keep(reading, structure, std::static_pointer_cast<Kept>(std::const_pointer_cast<void>(entry->object)));
    } else {
      const RecordingCache::Label label{reading.ranks().get(), wanted, recording_cache().next_serial(reading.comm())};
      const std::size_t before = reading.device()->bytes_in_use();
      this->make_anew(reading, structure, make);
      was_made = true;
      const std::size_t bytes = std::max(reading.device()->bytes_in_use(), before) - before;
      if (reading.may_reuse()) entry = {label, this->kept, bytes, recording_cache().captures()};
    }
    entry_ = std::move(entry);
  }

  void give_to_cache() noexcept {
    if (entry_) recording_cache().put(std::move(*entry_));
    entry_.reset();
    this->kept.reset();
  }

  std::optional<RecordingCache::Entry> entry_;  // Nothing if the object cannot be reused.
};

// A hash that is slow to compute, such as that of a list of indices. It is computed again only if a stamp has changed.
class StampedHash {
 public:
  template <class Compute>
  const Hash &of(const Hash &stamp, const Compute &compute) {
    if (stamp_ != stamp.value()) hash_ = compute();
    stamp_ = stamp.value();
    return hash_;
  }

 private:
  std::optional<std::uint64_t> stamp_;
  Hash hash_;
};

// Makes a `Kept` from the arguments, unless the owner or the cache has one from the same arguments. Each is a number or
// a pointer. The caller sets any other values each time.
template <class Kept, class Handle, class... Arguments>
std::shared_ptr<Kept> kept_or_made(Reading &reading, Handle owner, int variant, const Arguments &...arguments) {
  Hash structure;
  (structure.add(arguments), ...);
  return reading.kept<ReusableMemo<Kept>>(owner, variant).get(reading, structure, [&] {
    return std::make_shared<Kept>(arguments...);
  });
}

}  // namespace shellgraph
