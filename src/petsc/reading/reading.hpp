// One walk over a tree of PETSc objects, which turns each into an operator.
//
// The tree is read before every solve. An object whose structure is unchanged gives the same operator as before, with
// its values brought up to date. So a program stays valid exactly as long as its operators are the same ones.
//
// Most of the time nothing has changed, and the ranks should not have to talk about that at every node. So the same
// readers make up to two passes. The check pass is local, and is abandoned at the first thing that would need the other
// ranks. One reduction then tells whether any rank abandoned it, and only then do all ranks make the update pass.
// A reader must therefore ask `any_rank` before it does anything collective.
#pragma once

#include <petscksp.h>

#include <functional>
#include <string>
#include <typeindex>
#include <vector>

#include "operators/operator.hpp"
#include "petsc/base/options.hpp"
#include "petsc/reading/shared_state.hpp"
#include "runtime/hash.hpp"
#include "solvers/krylov_solve.hpp"

namespace shellgraph {

// An inner solver, which is given its results after the outermost solve.
struct InnerSolver {
  Owned<KSP> ksp;
  Owned<PC> parent;                    // The preconditioner that checks it for failure, if any.
  std::shared_ptr<KrylovState> state;  // Null if it always takes `fixed_iterations`.
  PetscInt fixed_iterations;
  double flops_an_iteration;
};

class Listener;

// A text on which the ranks have agreed. See Reading::agree_on().
struct Agreement {
  std::optional<std::string> own;
  std::string shared;
};

// What the ranks have found in the parts of a tree that each reads alone. See Reading::on_own_rank().
struct OwnRankFindings {
  Agreement host_step;  // The cause of some rank's host step, if any.
  Agreement inexact;
};

class Reading {
 public:
  enum class Pass { check, update };

  // What is the same for all nodes.
  struct Context {
    Options options;
    StreamView callers_capture = nullptr;  // If the application is capturing, nothing can be run or fall back.
    int nesting = 0;  // How many recorded solves wait for this one to end. It must leave their operators alone.
  };

  // Collective. Makes one or both passes, each of which calls `read`. A failure on one rank is a failure on all.
  static void on_all_ranks(MPI_Comm comm, const Context &context, const std::function<void(Reading &)> &read);
  // Collective. An update pass on its own.
  Reading(MPI_Comm comm, const Context &context);

  const Options &options() const { return context_.options; }
  StreamView callers_capture() const { return context_.callers_capture; }
  const CommunicatorPtr &ranks() const { return ranks_; }
  const DevicePtr &device() const { return ranks_->device(); }
  MPI_Comm comm() const { return ranks_->comm(); }

  // Whether the condition holds on any rank. In the check pass a true condition abandons the pass. So a true result
  // means that this is the update pass, and that the caller may make collective calls.
  bool any_rank(bool says_so);
  // Throws NotRecordable on all ranks if the condition holds on any.
  template <class Handle>
  void refuse_if(bool condition, Handle subject, const char *cause) {
    if (any_rank(condition)) throw NotRecordable{describe(subject) + ": " + cause};
  }
  // Gives the text of the first rank that has one. The ranks talk only when somebody's text has changed.
  const std::string &agree_on(Agreement &agreement, const std::string &own);
  // For local work that may fail.
  template <class Code>
  void together(const Code &code) {
    pass_ == Pass::check ? code() : shellgraph::together(comm(), code);
  }
  // Reads objects that live on this rank alone, and may differ between the ranks. Gives the communicator for them.
  // The caller keeps `findings` from one reading to the next. `self` may also be a group of some of the ranks.
  CommunicatorPtr on_own_rank(MPI_Comm self, OwnRankFindings &findings, const std::function<void()> &read);

  // State of a reader's that lives as long as a PETSc object. It must not hold a reference to that object.
  template <class T, class Handle>
  T &kept(Handle owner, int variant = 0) {
    std::shared_ptr<void> &place = place_on(object(owner), typeid(T), variant);
    if (!place) place = std::make_shared<T>();
    return *static_cast<T *>(place.get());
  }
  // False from the second time on, since a matrix or a callback may be used in several places.
  bool is_first_look_at(const void *subject);

  // If `read` throws NotRecordable, forgets what it has found and gives the cause.
  std::string refusal_of(const std::function<void()> &read);
  // Calls `read`, and calls it again if its callbacks turn out to disturb each other. Then reports the host steps,
  // which under -shellgraph_strict or in the caller's capture is an error.
  void read_whole_tree(const std::function<void()> &read);

  void note_host_step(const std::string &cause);
  void note_replayed(const std::shared_ptr<ReplayedCallback> &callback);
  void note_inner_solver(InnerSolver solver);
  // For a node whose result may differ from PETSc's by more than rounding, such as an iteration to a tolerance.
  void note_inexact() { ++inexact_nodes_; }

  const std::vector<std::string> &host_steps() const { return host_steps_; }
  const ReplayedCallbacks &replayed() const { return replayed_; }
  std::vector<InnerSolver> take_inner_solvers() { return std::move(inner_solvers_); }
  int inexact_nodes() const { return inexact_nodes_; }

  // These describe the solvers around the node that is being read.
  int krylov_depth = 0;
  bool has_null_space = false;
  // Set if some callback cannot be in a loop of the caller's graph, so that it is called for each application.
  bool repeats_callback = false;
  // The solvers whose reports the host passes on, by their numbers. Null if the tree is not that of a solve.
  std::vector<Listener> *listeners = nullptr;

 private:
  Reading(CommunicatorPtr ranks, const Context &context, Pass pass);
  std::shared_ptr<void> &place_on(PetscObject owner, std::type_index type, int variant) const;

  Context context_;
  Pass pass_;
  CommunicatorPtr ranks_;
  std::vector<const void *> seen_;
  std::vector<std::string> host_steps_;
  ReplayedCallbacks replayed_;
  std::vector<InnerSolver> inner_solvers_;
  int inexact_nodes_ = 0;
};

// Keeps an object, usually an operator, for as long as a hash of its structure stays the same.
template <class Kept>
struct Memo {
  // All ranks make a new one if any must, and if one of them fails to, none keeps its own.
  template <class Make>
  const std::shared_ptr<Kept> &get(Reading &reading, const Hash &structure, const Make &make) {
    is_new = reading.any_rank(!kept || ranks != reading.ranks() || key.value() != structure.value());
    if (!is_new) return kept;
    kept.reset();
    std::shared_ptr<Kept> made;
    reading.together([&] { made = make(); });
    ranks = reading.ranks();
    key = structure;
    return kept = std::move(made);
  }

  CommunicatorPtr ranks;
  Hash key;
  std::shared_ptr<Kept> kept;
  bool is_new = false;
};

// Makes a `Kept` from the arguments, unless the owner has one from the same arguments. Each is a number or a pointer.
template <class Kept, class Handle, class... Arguments>
std::shared_ptr<Kept> kept_or_made(Reading &reading, Handle owner, int variant, const Arguments &...arguments) {
  Hash structure;
  (structure.add(arguments), ...);
  return reading.kept<Memo<Kept>>(owner, variant).get(reading, structure, [&] {
    return std::make_shared<Kept>(arguments...);
  });
}

}  // namespace shellgraph
