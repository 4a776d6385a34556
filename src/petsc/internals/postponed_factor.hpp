// Lets the plugin compute a factor's values in PETSc's place.
//
// PETSc's numeric factorization is then postponed. Every operation that reads the factor first catches up on it, with
// the matrix's values of that time, so no program sees a stale factor.
#pragma once

#include <memory>

#include "petsc/base/objects.hpp"

namespace shellgraph {

class FactorStandIn {
 public:
  virtual ~FactorStandIn() = default;

  // Says whether it has factored the matrix. If not, PETSc does.
  virtual bool factor(Mat A, const MatFactorInfo &settings) = 0;
  // A matrix like the one that it last factored, with the values that it had.
  virtual Mat factored_matrix() = 0;
};

// For the factor's next numeric factorization only, so the plugin does no work that no solve asks for.
void offer_to_factor(Mat factor, const std::shared_ptr<FactorStandIn> &stand_in);
// Null unless PETSc's own values are out of date.
const FactorStandIn *stand_in_ahead_of(Mat factor);
void catch_up(Mat factor);

}  // namespace shellgraph
