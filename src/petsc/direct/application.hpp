// The operator of a recorded direct solve.
#pragma once

#include "direct/direct_solver.hpp"
#include "operators/operator.hpp"

namespace shellgraph {

class DirectApplication final : public Operator {
 public:
  // It is called on all ranks that record together, and does the solve in another way.
  using Rescue = std::function<void(const Scalar *b, Scalar *x)>;

  struct Parts {
    std::shared_ptr<const DirectSolver> solver;  // Null on a rank that does not solve.
    Rescue rescue;                               // Without one, an inaccurate solution is infinite.
    int copies = 1;                              // Of the right-hand side and the solution, one after the other.
    bool has_bypass = false;
    // A kernel that waits for the solve could hold multiprocessors that cuDSS needs, so the ranks meet on the host.
    bool shares_gpu = false;
    std::shared_ptr<Buffer<bool>> failure = nullptr;  // Is set by an inaccurate solution that has no rescue.
  };

  explicit DirectApplication(Parts parts);

  double flops() const override;

 private:
  void record_steps(Recorder &record, const Scalar *b, Scalar *x) const override;

  Parts parts_;
};

}  // namespace shellgraph
