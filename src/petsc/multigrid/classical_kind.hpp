// Classical multigrid's settings and smoothers.
#pragma once

#include "petsc/multigrid/device_levels.hpp"

namespace shellgraph {

// In PETSc's types, for its options.
struct ClassicalOptions {
  PetscReal threshold = 0.25, max_row_sum = 0.9, truncation = 0;
  PetscInt max_interp_entries = 4, aggressive_levels = 0;
  PetscInt unknowns = 0;  // With 0, the matrix's block size.
  PetscBool is_nodal = PETSC_FALSE;
  PetscInt max_levels = 25, coarse_size = 150;
  PetscInt sweeps = 1;
  bool has_w_cycle = false;
};

class ClassicalKind final : public MultigridKind {
 public:
  // Gives an error that names an option whose value is out of range.
  ClassicalKind(PC pc, ClassicalOptions options);

  std::unique_ptr<Coarsener> coarsener(const Team &team) const override;
  void choose_smoother(KSP smoother) const override;
  void choose_cycle() const override;
  void prepare_smoother(KSP smoother, const TeamPtr &team, const Smoothing &smoothing, bool is_finest) const override;

 private:
  PC pc_;
  ClassicalOptions options_;
};

}  // namespace shellgraph
