// One preconditioner's factors, and who computes their values.
//
// PETSc does the symbolic work and the first factorization, and its values are copied. Later incomplete factorizations
// of the same pattern run on the device in PETSc's place. The factors that cuSPARSE makes for PETSc cannot be reached,
// so those are always computed here.
#pragma once

#include "petsc/setup/device_setup.hpp"
#include "petsc/setup/petsc_factors.hpp"
#include "preconditioners/triangular/incomplete_lu.hpp"

namespace shellgraph {

// Null unless it is one of PETSc's own, or cuSPARSE's, of a sequential AIJ, BAIJ or SBAIJ matrix.
Mat readable_factor_of(PC pc);
// Whether it is ILU or ICC, and made from the preconditioning matrix itself.
bool is_incomplete_factor_of_matrix(PC pc);
PivotRule pivot_rule_of(const MatFactorInfo &settings, bool may_start_again);

class Factorization final : public DeviceSetUp {
 public:
  // Brings the preconditioner's up to date. It must have a readable factor, with at least one row.
  static const Factorization &of(const Reading &reading, PC pc);

  // It serves one symbolic factorization.
  Factorization(const DevicePtr &device, PC pc);

  // That of small factors may be on a device of the host backend.
  const FactorPattern &pattern() const { return pattern_; }
  std::uint64_t structure() const { return pattern_.hash(); }
  // Changes with the values.
  std::uint64_t version() const { return version_; }
  // Gives the values in the device's memory. They may be put into `room`, and then last only as long as it does.
  const Scalar *values(Buffer<Scalar> &room) const;
  // Whether the latest reading has put its update there. Its values then stay in one place.
  bool is_in_callers_graph() const { return is_in_callers_graph_; }

  Update record(Destination destination) override;
  bool has_succeeded() override { return has_own_values_ = own_->finish(); }
  void catch_up() override;

 private:
  void follow_petsc();
  bool is_worth_postponing();
  Update record_factorization(const PivotRule &rule);

  PC pc_;
  std::optional<PetscFactors> petscs_;  // Nothing if they are cuSPARSE's.
  Symmetry symmetry_;
  FactorPattern pattern_;
  std::uint64_t version_ = 0;
  Index depth_ = 0;  // Zero until it is needed.

  std::shared_ptr<IncompleteLu> own_;
  std::uint64_t matrix_structure_ = 0;  // That for which `own_` was made.
  bool has_own_values_ = false;
  bool chooses_by_cost_ = false;
  bool is_in_callers_graph_ = false;
};

}  // namespace shellgraph
