// Turning PETSc's matrices and preconditioners into operators.
//
// Everything is read before each solve or assembly. An object whose structure is as before gives the same operator,
// with its values brought up to date, so a program stays valid exactly as long as its operators are the same ones.
// All of these functions are collective.
#pragma once

#include <petscksp.h>

#include <functional>
#include <string>
#include <vector>

#include "operators/operator.hpp"
#include "petsc/options.hpp"
#include "petsc/shared_state.hpp"
#include "runtime/hash.hpp"

namespace shellgraph {

struct Reading {
  Reading(MPI_Comm comm, const Options &options, StreamView callers_capture);

  const DevicePtr &device() const { return ranks->device(); }
  MPI_Comm comm() const { return ranks->comm(); }
  // Notes the cause, or under -shellgraph_strict or inside the caller's capture, throws.
  void note_host_step(const std::string &cause);
  // False from the second time on, since a matrix or a callback may be used in several places.
  bool is_first_look_at(const void *subject);

  void note_replayed(const std::shared_ptr<ReplayedCallback> &callback);

  // How many recorded solves are waiting for this one to end. Their copies of a matrix must stay as they are.
  int nesting = 0;
  ReplayedCallbacks replayed;
  Options options;
  CommunicatorPtr ranks;
  // The application's capturing stream, if any. Then nothing can be run or fall back.
  StreamView callers_capture;
  std::vector<std::string> host_steps;
  // What the recorded preconditioner takes for granted, such as an ordering that cannot be read or that no pivot is
  // shifted. When this changes, it is compared with PETSc's again.
  Hash premises;
  // Some callback cannot be in a loop of the caller's graph, so it is called for each application.
  bool repeats_callback = false;

 private:
  std::vector<const void *> seen_;
};

// Keeps an operator as long as `key`, a hash of its structure, stays the same.
template <class Kept>
struct Memo {
  template <class Make>
  const std::shared_ptr<Kept> &get(const CommunicatorPtr &current, std::uint64_t structure, const Make &make) {
    is_new = !kept || ranks != current || key != structure;
    if (!is_new) return kept;
    kept.reset();
    kept = make();
    ranks = current;
    key = structure;
    return kept;
  }

  // Collective: all ranks make a new one if any must, and all fail if any does.
  template <class Make>
  const std::shared_ptr<Kept> &get_together(const Reading &reading, std::uint64_t structure, const Make &make) {
    is_new = false;
    if (!on_any_rank(reading.comm(), !kept || ranks != reading.ranks || key != structure)) return kept;
    kept.reset();
    std::shared_ptr<Kept> made;  // No rank keeps one unless all do.
    together(reading.comm(), [&] { made = make(); });
    return get(reading.ranks, structure, [&] { return made; });
  }

  CommunicatorPtr ranks;
  std::uint64_t key = 0;
  std::shared_ptr<Kept> kept;
  bool is_new = false;
};

// Each throws NotRecordable.
OperatorPtr record_matrix(Reading &reading, Mat A, bool transposed);
OperatorPtr record_preconditioner(Reading &reading, PC pc, bool transposed);
OperatorPtr record_multigrid(Reading &reading, PC pc);
OperatorPtr record_incomplete_factors(Reading &reading, PC pc, bool transposed);
OperatorPtr record_direct_solve(Reading &reading, KSP ksp);
OperatorPtr record_null_space(Reading &reading, MatNullSpace space, Index size, PetscInt global_size);

// These fall back on a host step, whose vectors are like `model`, or the matrix's own if that is null.
OperatorPtr read_matrix(Reading &reading, Mat A, bool transposed, Vec model);
// With `space`, which may be null, removed from the result.
OperatorPtr read_preconditioner(Reading &reading, PC pc, bool transposed, MatNullSpace space, Vec model);

using VecFunction = std::function<PetscErrorCode(Vec x, Vec y)>;
// Applies `function`, which must depend on nothing but `owner` and `transposed`, on the host at every replay.
OperatorPtr host_step(Reading &reading, PetscObject owner, bool transposed, Vec input_model, Vec output_model,
                      const VecFunction &function);

// For a smoother or a block, which is recorded without what KSPSolve() does around its method. Throws NotRecordable.
void expect_bare_method(Reading &reading, KSP ksp);

}  // namespace shellgraph
