// The numeric part of an incomplete factorization, as a recorded program: its pivot checks and shifts run on the
// device.
//
// A warp eliminates one row, and waits for the rows that it needs. Warps take the rows by level, in the order in which
// they ask for one, so a warp only ever waits for one that is already running.
#pragma once

#include <memory>

#include "preconditioners/factor_pattern.hpp"
#include "preconditioners/pivots.hpp"
#include "runtime/executor.hpp"

namespace shellgraph {

class IncompleteLu {
 public:
  static constexpr Index largest_block_size = 8;

  // The factors need their whole diagonal. `matrix` is in blocks too.
  IncompleteLu(const DevicePtr &device, const FactorPattern &factors, CsrPattern matrix, Symmetry symmetry);

  // The caller stores the matrix's values here, in the device's memory. They stay unchanged.
  Buffer<Scalar> &matrix_values() { return matrix_values_; }
  // Waits for the result. Fails if the rule cannot mend a pivot. A block fails only if it is singular.
  bool factor(const PivotRule &rule);
  const Scalar *values() const { return values_.data(); }

  struct Call {
    PivotRule rule;
    bool has_succeeded;
  };

 private:
  Buffer<Scalar> matrix_values_, values_;
  Buffer<Call> call_;
  std::shared_ptr<Program> program_;
  std::unique_ptr<Executor> executor_;
};

}  // namespace shellgraph
