// A Krylov solve as an operator, for use inside another solve.
#pragma once

#include "operators/inner_solve.hpp"
#include "solvers/settings.hpp"
#include "solvers/solve_operators.hpp"

namespace shellgraph {

struct SolveState;

// The settings and results of one solver, which all of its uses share.
class KrylovState {
 public:
  struct Totals {
    std::int64_t solves, iterations;
  };
  struct Results {
    Outcomes outcomes;
    Totals totals;
    bool has_spoilt_a_result;
  };

  explicit KrylovState(const DevicePtr &device);

  // Programs that hold the solver stay valid.
  void set_settings(const Settings &settings);
  // While the device is idle. Gives what has happened since the last call.
  Results take_results();

 private:
  friend class KrylovSolve;

  DevicePtr device_;
  std::shared_ptr<Buffer<SolveState>> state_;
  Buffer<Totals> totals_;
  Buffer<Results> results_;  // In mapped memory, which kernels can write to without waiting, but not read.
  Totals taken_{};
  std::optional<std::uint64_t> settings_hash_;
};

class KrylovSolve final : public InnerSolve {
 public:
  enum class OnFailure {
    // As PETSc's preconditioners do, so that the solves around this one stop at their next norm. Reaching the limit on
    // iterations is no failure here.
    fill_with_infinity,
    go_on,
  };

  struct Definition {
    Structure structure;
    SolveOperators operators;
    bool uses_guess;
    OnFailure on_failure;
  };

  KrylovSolve(std::shared_ptr<KrylovState> state, Definition definition);

  void record_steps(Recorder &record, const Scalar *b, Scalar *x) const override;
  void improve(Recorder &record, const Scalar *b, Iterates &x) const override;
  double flops_an_iteration() const;

 private:
  void record_solve(Recorder &record, const Scalar *b, Scalar *x, bool has_guess) const;

  std::shared_ptr<KrylovState> state_;
  Definition definition_;
};

}  // namespace shellgraph
