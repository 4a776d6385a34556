// Our direct solver inside a factor matrix, in place of the package that made that matrix.
//
// The factor stays the package's own object, with its name, its options and its functions. Hooks take the place of its
// numeric work. Handing it back removes them, and lets the package do what it has missed.
#pragma once

#include <petscksp.h>

#include <array>

#include "petsc/direct/gathered_solver.hpp"
#include "petsc/direct/roll_call.hpp"

namespace shellgraph {

constexpr const char *own_solver_type = "shellgraph";

// The arguments of a symbolic factorization.
struct SymbolicCall {
  Owned<Mat> matrix;
  Owned<IS> row_order, column_order;
  MatFactorInfo settings{};
};

// The package's own.
void factor_symbolically(Mat factor, const SymbolicCall &call);

// Collective. Replaces this rank's rows of a vector by the solution with the preconditioner's factor.
void solve_on_host(PC pc, bool transposed, Scalar *vector);

// Marks an ordering that only holds the place of PETSc's nested dissection, which is then computed if it is needed.
struct PostponedOrdering {
  static constexpr const char *key = "shellgraph postponed ordering";
};

class DirectFactor {
 public:
  static constexpr const char *key = "shellgraph direct factor";

  // Null unless our solver is at work in the factor.
  static DirectFactor *of(Mat factor);
  // Collective. It takes the place of the symbolic factorization. `owner` may be null.
  static void take_over(Mat factor, PC owner, SymbolicCall call, const DirectSettings &settings);

  // Collective. From now on, all calls go to the package, which has done nothing yet.
  void leave_to_package();
  bool was_left_to_package() const { return was_left_; }
  // Collective. Does the package's part again with the values of the latest factorization, and leaves all later work to
  // it. Without a package, the factorization counts as failed.
  void hand_back(const std::string &cause);
  // For a call that may not be collective. Says whether all ranks have made it, and so have handed the factor back.
  // Otherwise that is done at the next collective call.
  bool try_to_hand_back(const std::string &cause);
  // Collective. False if the factor is now the package's, or has failed.
  bool stays();

  const GatheredSolver::Summary &summary() const { return solvers_[0].summary(); }
  // Collective. Null if the factor is now the package's, or has failed.
  GatheredSolver *solver_for(bool transposed);
  // Not collective. Null if this rank knows of work that the function above would have to do.
  const GatheredSolver *ready_solver(bool transposed) const {
    return is_current_[slot_for(transposed)] && !needs_package ? &solvers_[slot_for(transposed)] : nullptr;
  }

  // On one rank. The solver for the matrix itself, although a capture may have kept it from taking the latest values.
  std::shared_ptr<DirectSolver> solver_to_renew() const;

  // A block's set-up only keeps the values, and the reader of all blocks factors them.
  bool is_block() const { return settings_.is_block; }
  bool has_values() const { return has_values_; }
  const DirectSettings &settings() const { return settings_; }
  std::uint64_t set_ups() const { return set_ups_; }
  // As AIJ.
  Owned<Mat> factored_matrix(bool transposed) const;
  // It goes to its package, or without one is factored alone.
  void leave_other_blocks(const std::string &cause);

  // What the hooks do. Those that give false have left the call to the package.
  void factor(Mat A, const MatFactorInfo &settings);
  bool solve(bool transposed, const Scalar *b, Scalar *x);
  // Says whether it has solved for all, which it does only if all solutions are accurate.
  bool solve_at_once(bool transposed, Columns<const Scalar> b, Columns<Scalar> x, int columns);
  void view(PetscViewer viewer) const;

  bool has_package() const;
  // This rank has seen a setting or a call that only the package can serve.
  bool needs_package = false;
  bool is_in_callers_graph = false;
  // Says whether a solve that was not waited for has been inaccurate. Null until this rank has recorded one.
  std::shared_ptr<Buffer<bool>> unattended_failure;

 private:
  int slot_for(bool transposed) const { return transposed && settings_.kind != MatrixKind::symmetric ? 1 : 0; }
  std::string factor_slot(int slot);
  void discard_factors();
  void keep_values_of(Mat A);

  Mat factor_ = nullptr;
  std::weak_ptr<PC> owner_;
  bool is_at_work_ = false, was_left_ = false, was_preallocated_ = false;
  bool has_values_ = false;  // Then the call's matrix is our copy, with the values of the latest factorization.
  std::uint64_t copied_pattern_ = 0, set_ups_ = 0;
  SymbolicCall call_;
  DirectSettings settings_{};
  std::array<GatheredSolver, 2> solvers_;  // For the matrix and for its transpose, which is factored when it is needed.
  std::array<bool, 2> is_current_{};
  std::optional<RollCall> roll_call_;
};

}  // namespace shellgraph
